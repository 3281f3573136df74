// Package stats counts what one node's clients have asked of it, for INFO and
// SLOWLOG. Nothing here is replicated. All of it is safe for concurrent use.
package stats

import (
	"bytes"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// errorCodes and errorCodeBytes bound the table of errors, since a script can
	// make up any code.
	errorCodes     = 128
	errorCodeBytes = 32
)

// Command is the tally of one command.
type Command struct {
	// Calls ran, and Failed are those of them that gave an error. Rejected never ran.
	Calls, Failed, Rejected atomic.Int64
	Nanos                   atomic.Int64
}

// Stats is everything that CONFIG RESETSTAT sets to zero.
type Stats struct {
	// Commands has every name that New was given, and never changes.
	Commands map[string]*Command

	Connections, RejectedConnections atomic.Int64
	EvictedClients                   atomic.Int64
	InputBytes, OutputBytes          atomic.Int64
	ExpiredKeys                      atomic.Int64
	KeyHits, KeyMisses               atomic.Int64
	ErrorReplies                     atomic.Int64

	mu     sync.Mutex
	errors map[string]int64
}

// New returns the Stats for some commands.
func New(names []string) *Stats {
	s := &Stats{Commands: map[string]*Command{}, errors: map[string]int64{}}
	for _, name := range names {
		s.Commands[name] = &Command{}
	}
	return s
}

// Ran counts a call, by its reply in RESP.
func (s *Stats) Ran(name string, took time.Duration, reply []byte) {
	s.Called(name, took, s.Replied(reply))
}

// Called counts a call, but not its reply.
func (s *Stats) Called(name string, took time.Duration, failed bool) {
	if c := s.Commands[name]; c != nil {
		c.Calls.Add(1)
		c.Nanos.Add(int64(took))
		if failed {
			c.Failed.Add(1)
		}
	}
}

// LookedUp counts the keys that a read has found, and those that it has not.
func (s *Stats) LookedUp(hits, misses int32) {
	if hits > 0 {
		s.KeyHits.Add(int64(hits))
	}
	if misses > 0 {
		s.KeyMisses.Add(int64(misses))
	}
}

// Rejected counts a call that was not run.
func (s *Stats) Rejected(name string) {
	if c := s.Commands[name]; c != nil {
		c.Rejected.Add(1)
	}
}

// Replied counts a reply if it is an error, and reports whether it is.
func (s *Stats) Replied(reply []byte) (isError bool) {
	if len(reply) == 0 || reply[0] != '-' {
		return false
	}
	s.ErrorReplies.Add(1)
	code := "ERR"
	if word, _, found := bytes.Cut(reply[1:min(len(reply), errorCodeBytes)], []byte(" ")); found && isCode(word) {
		code = string(word)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.errors[code] > 0 || len(s.errors) < errorCodes {
		s.errors[code]++
	}
	return true
}

// isCode reports whether a word can stand in the name of a field of INFO.
func isCode(word []byte) bool {
	return len(word) > 0 && !bytes.ContainsFunc(word, func(r rune) bool { return r <= ' ' || r > '~' || r == ':' || r == '#' })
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

// Reset sets everything to zero.
func (s *Stats) Reset() {
	counters := []*atomic.Int64{
		&s.Connections, &s.RejectedConnections, &s.EvictedClients, &s.InputBytes, &s.OutputBytes,
		&s.ExpiredKeys, &s.KeyHits, &s.KeyMisses, &s.ErrorReplies,
	}
	for _, c := range s.Commands {
		counters = append(counters, &c.Calls, &c.Failed, &c.Rejected, &c.Nanos)
	}
	for _, counter := range counters {
		counter.Store(0)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.errors)
}
