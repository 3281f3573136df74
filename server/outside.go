package server

import (
	"cmp"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// These are for what uses a Server from outside the Redis protocol.

// Stats returns the counts of what clients have asked.
func (s *Server) Stats() *stats.Stats { return s.stats }

// PeerPasswords returns the passwords by which nodes know each other.
func (s *Server) PeerPasswords() peer.Passwords { return s.users.PeerPasswords() }

// DroppedLogLines counts the lines of the node's log that were never written.
func (s *Server) DroppedLogLines() int64 {
	if s.config.DroppedLogLines == nil {
		return 0
	}
	return s.config.DroppedLogLines()
}

// Clients counts the connections, and those of them that wait in a command.
func (s *Server) Clients() (connected, blocked int) { return s.clients.Len(), s.waits.Len() }

// LogIn is AUTH for a visitor from an address, who gets a user or nil. The name
// may be empty. catchUp must wait for a read index. It is not called if the
// default user gets in as things stand, so to show anything of the data the
// caller must have had a read index first.
func (s *Server) LogIn(from, name, password string, catchUp func() error) (*acl.User, error) {
	name = cmp.Or(name, acl.DefaultName)
	user, err := s.users.LogIn(name, password, catchUp)
	if user == nil && err == nil && password != "" {
		s.stats.Denials.Add(stats.Denial{Reason: acl.ForLogin, Context: "http", Object: "AUTH", User: name, Client: "addr=" + from, Count: 1})
	}
	return user, err
}

// Permits reports whether a user may run a command.
func (s *Server) Permits(user *acl.User, args ...string) bool {
	return s.table.Judge(user, s.table.Named(args[0]), args) == nil
}
