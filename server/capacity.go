package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/lobby"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
)

const (
	// lobbies counts those of the client port, the peer port and the HTTP port.
	lobbies = 3
	// capacityInterval is how often the node's own need for descriptors is looked at.
	capacityInterval = time.Second
)

// maxClients returns how many clients the node has descriptors and memory for.
func (s *Server) maxClients() int {
	const leastShare = 16 // of the descriptors, so that an operator still gets in
	all := process.DescriptorLimit()
	spare := max(all-int(s.ownDescriptors.Load())-lobbies*lobby.Size(), all/leastShare)
	return min(spare, s.config.Memory.Connections())
}

// keepDescriptors follows the node's own need, which grows with its log. A node that
// cannot open a file must stop, so clients give way: those that have been idle longest.
func (s *Server) keepDescriptors() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(capacityInterval):
		}
		s.ownDescriptors.Store(int64(s.node.Descriptors()))
		if excess := s.countClients() - s.maxClients(); excess > 0 {
			s.config.Logger.Warn("closing idle clients for lack of descriptors: raise the limit on open files", "clients", excess)
			s.closeIdlest(excess)
		}
	}
}

func (s *Server) closeIdlest(count int) {
	clients, active := s.clients(), map[*conn]time.Duration{}
	for _, c := range clients {
		if c.mailbox.IsSubscribed() || s.waits.isWaiting(c) {
			active[c] = s.now()
		} else {
			active[c] = c.profile.get().active
		}
	}
	slices.SortFunc(clients, func(a, b *conn) int { return cmp.Compare(active[a], active[b]) })
	for _, c := range clients[:min(count, len(clients))] {
		s.forget(c)
		c.Kill()
	}
}

// refuse tells a client that there is no room for it.
func (s *Server) refuse(c *conn) {
	s.stats.RejectedConnections.Add(1)
	c.reply.Error("ERR max number of clients reached")
	c.sendReplies() // now, since the lobby may close it before its goroutine has run
	c.closing = true
	c.enterLobby()
}

// enterLobby bounds the connections that are still open, but count as clients no more.
func (c *conn) enterLobby() {
	if c.leaveLobby == nil {
		c.leaveLobby = c.server.lobby.Enter(c.socket)
	}
}

func (o observer) MaxClients() int { return o.s.maxClients() }
