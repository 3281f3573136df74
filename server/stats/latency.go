package stats

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
)

// The events of LATENCY. The first two are Redis's.
const (
	// EventCommand is the running of a command, and EventFastCommand that of one which should take constant or logarithmic time.
	EventCommand     = "command"
	EventFastCommand = "fast-command"
	// EventClusterWait is a client's wait for a write to be committed and applied, or for a read to be confirmed.
	EventClusterWait = "cluster-wait"
)

// keptSpikes is how many seconds with a spike are remembered of each event, as in Redis.
const keptSpikes = 160

func eventOf(spec *command.Spec) string {
	if spec.Has(command.Fast) {
		return EventFastCommand
	}
	return EventCommand
}

// Spike is the longest that an event took in one second, which is in Unix time.
type Spike struct{ Second, Millis int64 }

// Spikes is the history of one event.
type Spikes struct {
	Event string
	// Recent is oldest first, and never empty.
	Recent []Spike
	// MaxMillis counts the spikes that have been forgotten too.
	MaxMillis int64
}

// LatencyLog remembers the events that have reached latency-monitor-threshold. The zero LatencyLog is empty.
type LatencyLog struct {
	mu     sync.Mutex
	events map[string]Spikes
}

func (l *LatencyLog) note(event string, took time.Duration, settings *state.Settings) {
	if settings.LatencyMillis > 0 && took.Milliseconds() >= settings.LatencyMillis {
		l.add(event, Spike{time.Now().Unix(), took.Milliseconds()})
	}
}

func (l *LatencyLog) add(event string, spike Spike) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.events == nil {
		l.events = map[string]Spikes{}
	}
	recent := l.events[event].Recent
	if last := len(recent) - 1; last >= 0 && recent[last].Second == spike.Second {
		recent[last].Millis = max(recent[last].Millis, spike.Millis)
	} else {
		recent = append(recent[max(len(recent)+1-keptSpikes, 0):], spike)
	}
	l.events[event] = Spikes{event, recent, max(l.events[event].MaxMillis, spike.Millis)}
}

// All returns the events that have had a spike, in order of name.
func (l *LatencyLog) All() (all []Spikes) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, event := range slices.Sorted(maps.Keys(l.events)) {
		spikes := l.events[event]
		spikes.Recent = slices.Clone(spikes.Recent)
		all = append(all, spikes)
	}
	return all
}

// Reset forgets some events, or with none named all of them. It counts those that had had a spike.
func (l *LatencyLog) Reset(events []string) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.events)
	maps.DeleteFunc(l.events, func(event string, _ Spikes) bool { return len(events) == 0 || slices.Contains(events, event) })
	return before - len(l.events)
}
