package server

import (
	"cmp"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// These are for what watches a Server from outside the Redis protocol.

// Stats returns the counts of what clients have asked.
func (s *Server) Stats() *stats.Stats { return s.stats }

// Denials returns the log of what they were refused.
func (s *Server) Denials() *stats.DenialLog { return &s.denials }

// Clients counts the connections, and those of them that wait in a command.
func (s *Server) Clients() (connected, blocked int) {
	return s.countClients(), int(s.waits.count.Load())
}

// LogIn is AUTH for a visitor from an address, who gets a user or nil. The name
// may be empty. catchUp must wait for a read point. It is not called if the
// default user gets in as things stand, so to show anything of the data the
// caller must have had a read point first.
func (s *Server) LogIn(from, name, password string, catchUp func() error) (*acl.User, error) {
	name = cmp.Or(name, acl.DefaultName)
	l, ok, err := s.authenticate(name, password, catchUp)
	if ok {
		return s.userOf(l), nil
	}
	if err == nil && password != "" {
		s.denials.Add(stats.Denial{
			Reason: acl.ForLogin.String(), Context: "http", Object: "AUTH", User: name, Client: "addr=" + from, Last: time.Now(),
		})
	}
	return nil, err
}
