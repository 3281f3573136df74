package state

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
	"github.com/latchkey-kv/latchkey/resp"
)

// Settings are what CONFIG SET changes. They are replicated, since a replica
// with other settings would give other results. Snapshots copy them by value.
type Settings struct {
	// MaxMemory is the size of the keys past which they may not grow, or 0.
	MaxMemory int64
	// MaxStringBytes is the longest that an argument may be, or a string become.
	MaxStringBytes int64
	// MaxRequestBytes bounds one request.
	MaxRequestBytes int64
	// SlowLogMicros is the duration from which a command is noted as slow. If it
	// is negative, none is.
	SlowLogMicros int64
	// SlowLogLen is how many slow commands a node remembers.
	SlowLogLen int64
	// KeepAliveSeconds is the silence after which a client is probed, or 0.
	KeepAliveSeconds int64
	// MaxSparseBytes is the size past which a HyperLogLog becomes dense.
	MaxSparseBytes int64
	// ScriptBudget is what a script may spend, in limits.ScriptBudgetUnit.
	ScriptBudget int64
	// LockHistoryLen is how many grants and endings are remembered. It is 0 at level 1.
	LockHistoryLen int64
	Eviction       Eviction
	// LatencyMillis is the duration from which an event is noted for LATENCY, or 0 for none.
	LatencyMillis int64
	// TrackedKeys is the most keys that a node tracks for its clients' caches, or 0 for as many as fit.
	TrackedKeys int64

	latencyTracking   int64 // see TracksLatency
	streamNodeEntries int64 // see StreamBlockLen

	// table has the settings of one level.
	table []setting
	// texts holds every value, in the order of table; the fields above are
	// parsed from it. Snapshots share it, so it is cloned to be changed.
	texts []string
}

func defaultSettings(l level.Level) Settings {
	s := Settings{table: settingsAt(l, settingTable)}
	s.texts = make([]string, len(s.table))
	for i := range s.table {
		s.store(i, s.table[i].initial)
	}
	return s
}

// upgraded returns the settings of a higher level, with the values that have been changed.
func (s *Settings) upgraded(to level.Level) Settings {
	next := defaultSettings(to)
	for _, i := range s.changed() {
		next.store(next.Find(s.table[i].names[0]), s.texts[i])
	}
	return next
}

// changed returns the places of the settings that differ from their defaults.
func (s *Settings) changed() (places []int) {
	for i, text := range s.texts {
		if text != s.table[i].initial {
			places = append(places, i)
		}
	}
	return places
}

// Is reports whether other is a copy of s, with no CONFIG SET in between.
func (s *Settings) Is(other *Settings) bool { return &s.texts[0] == &other.texts[0] }

// All yields every name that a setting has, with the setting's value.
func (s *Settings) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for i, setting := range s.table {
			for _, name := range setting.names {
				if !yield(name, s.texts[i]) {
					return
				}
			}
		}
	}
}

// With returns the settings with a new value at a place that Find has given, or else says
// what is wrong with the value.
func (s *Settings) With(place int, text string) (next Settings, problem string) {
	if len(text) > limits.SettingBytes {
		return next, fmt.Sprintf("the value exceeds the limit of %d bytes", limits.SettingBytes)
	}
	value, problem := s.table[place].form(text)
	next = *s
	next.texts = slices.Clone(s.texts)
	next.store(place, value)
	return next, problem
}

// Configure puts new settings into effect.
func (s *State) Configure(next Settings) {
	s.Settings = next
	s.Keys.Notify = notifyClassesOf(next.texts[next.Find(NotifySetting)])
	s.history.Trim(s.historyBound())
}

// ExplainMissing is for a name that Find does not know. It returns the reason for which the
// setting is refused, or the level that brings it, or neither if no level has it.
func ExplainMissing(name string) (reason string, since level.Level) {
	if i := slices.IndexFunc(settingTable, func(s setting) bool { return slices.Contains(s.names, name) }); i >= 0 {
		since = settingTable[i].since
	}
	for _, refused := range refusedSettings {
		if refused.name == name {
			reason = refused.reason
		}
	}
	return reason, since
}

func (s *Settings) store(i int, text string) {
	s.texts[i] = strings.Clone(text)
	if field := s.table[i].field; field != nil {
		*field(s) = numberOf(text)
	} else if s.table[i].names[0] == policyName {
		s.Eviction.Policy = policyNamed(text)
	}
}

// numberOf returns an integer as it is, 1 for "yes" and 0 for any other text.
func numberOf(text string) int64 {
	if text == "yes" {
		return 1
	}
	n, _ := resp.ParseInt(text)
	return n
}

// TracksLatency reports whether nodes keep a histogram of each command's times.
func (s *Settings) TracksLatency() bool { return s.latencyTracking != 0 }

// Number returns the value of a setting that is an integer.
func (s *Settings) Number(name string) int64 {
	n, _ := resp.ParseInt(s.texts[s.Find(name)])
	return n
}

// Find returns the place in the table of a name or alias in lower case, or -1.
func (s *Settings) Find(name string) int {
	return slices.IndexFunc(s.table, func(row setting) bool { return slices.Contains(row.names, name) })
}

// encode writes the name and value of each setting that has been changed, so
// that adding a setting does not change the format.
func (s *Settings) encode(e *wire.Encoder) {
	changed := s.changed()
	e.Count(len(changed))
	for _, i := range changed {
		e.Text(s.table[i].names[0])
		e.Text(s.texts[i])
	}
}

func decodeSettings(d *wire.Decoder, l level.Level) Settings {
	s := defaultSettings(l)
	for range d.Items() {
		name, text := d.Text(), d.Text()
		if i := s.Find(name); i >= 0 {
			s.store(i, text)
		} else {
			d.Failf("the setting %q is unknown", name)
		}
	}
	return s
}

// StreamBlockLen returns how many entries a block of a stream may take.
func (s *Settings) StreamBlockLen() int32 {
	if s.streamNodeEntries == 0 {
		return datastructs.StreamBlockLen
	}
	return int32(min(s.streamNodeEntries, datastructs.StreamBlockLen))
}
