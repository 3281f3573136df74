// Package stats counts what one node's clients have asked of it, for INFO, SLOWLOG, LATENCY and
// ACL LOG. Nothing here is replicated. All of it but a Recorder is safe for concurrent use.
package stats

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// errorCodes bounds the table of errors, since a script can make up any code.
const errorCodes = 128

// Command is the tally of one command.
type Command struct {
	// Calls ran, and Failed are those of them that gave an error. Rejected never ran.
	Calls, Failed, Rejected atomic.Int64
	Nanos                   atomic.Int64
	// times is made at the first call that is timed, since most commands are never used.
	times atomic.Pointer[histogram]
}

// Times returns how long the calls have taken, of those that were timed while latency-tracking was on.
func (c *Command) Times() Times { return c.times.Load().read() }

func (c *Command) addTime(took time.Duration) {
	times := c.times.Load()
	if times == nil {
		times = new(histogram)
		if !c.times.CompareAndSwap(nil, times) {
			c.addTime(took)
			return
		}
	}
	times.add(took)
}

// Stats is one node's counts and logs.
type Stats struct {
	SlowLog SlowLog
	Latency LatencyLog
	Denials DenialLog
	started time.Time

	// Commands has the name of every command that a client can send, and never changes.
	Commands map[string]*Command

	Connections, RejectedConnections  atomic.Int64
	EvictedClients, OverflowedClients atomic.Int64
	InputBytes, OutputBytes           atomic.Int64
	ExpiredKeys, EvictedKeys          atomic.Int64
	ExpiredFields                     atomic.Int64
	KeyHits, KeyMisses                atomic.Int64
	ErrorReplies                      atomic.Int64

	mu     sync.Mutex
	errors map[string]int64
}

// New returns the Stats for the commands of a table.
func New(table *command.Table) *Stats {
	s := &Stats{started: time.Now(), Commands: map[string]*Command{}, errors: map[string]int64{}}
	for _, spec := range table.Rows() {
		s.Commands[spec.Name] = &Command{}
	}
	return s
}

// Uptime is the server's monotonic clock. It has half the cost of time.Now.
func (s *Stats) Uptime() time.Duration { return time.Since(s.started) }

// Rejected counts a call that was not run.
func (s *Stats) Rejected(name string) {
	if c := s.Commands[name]; c != nil {
		c.Rejected.Add(1)
	}
}

// Replied counts a reply if it is an error.
func (s *Stats) Replied(reply []byte) { s.countErrors(resp.ErrorCode(reply), 1) }

// countErrors does nothing if the code is empty.
func (s *Stats) countErrors(code string, count int64) {
	if code == "" {
		return
	}
	s.ErrorReplies.Add(count)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.errors[code] > 0 || len(s.errors) < errorCodes {
		s.errors[code] += count
	}
}

// Errors returns how many errors there have been of each code.
func (s *Stats) Errors() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.errors)
}

// Calls returns how many commands have run.
func (s *Stats) Calls() (total int64) {
	for _, c := range s.Commands {
		total += c.Calls.Load()
	}
	return total
}

// Reset sets the counts to zero, as CONFIG RESETSTAT does. It leaves the logs alone.
func (s *Stats) Reset() {
	counters := []*atomic.Int64{
		&s.Connections, &s.RejectedConnections, &s.EvictedClients, &s.OverflowedClients, &s.InputBytes, &s.OutputBytes,
		&s.ExpiredKeys, &s.ExpiredFields, &s.EvictedKeys, &s.KeyHits, &s.KeyMisses, &s.ErrorReplies,
	}
	for _, c := range s.Commands {
		counters = append(counters, &c.Calls, &c.Failed, &c.Rejected, &c.Nanos)
		c.times.Store(nil)
	}
	for _, counter := range counters {
		counter.Store(0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.errors)
}
