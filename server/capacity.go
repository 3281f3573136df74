package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/lobby"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/server/clients"
)

const (
	// lobbies counts those of the client port, the peer port and the HTTP port.
	lobbies = 3
	// capacityInterval is how often the node's own need for descriptors is looked at.
	capacityInterval = time.Second
)

// MaxClients returns how many clients the node has descriptors and memory for.
func (s *Server) MaxClients() int {
	const leastShare = 16 // of the descriptors, so that an operator still gets in
	all := process.DescriptorLimit()
	unused := max(all-int(s.ownDescriptors.Load())-lobbies*lobby.Size(), all/leastShare)
	return min(unused, s.config.Memory.Connections())
}

// keepDescriptors follows the node's own need for descriptors, which grows with its log. A node that
// cannot open a file must stop, so the clients that have been idle longest give way.
func (s *Server) keepDescriptors() {
	for sched.Sleep(s.ctx, capacityInterval) {
		s.ownDescriptors.Store(int64(s.node.Descriptors()))
		if excess := s.clients.Len() - s.MaxClients(); excess > 0 {
			s.config.Logger.Warn("closing idle clients for lack of descriptors: raise the limit on open files", "clients", excess)
			s.closeIdlest(excess)
		}
	}
}

func (s *Server) closeIdlest(count int) {
	all, idle := s.clients.All(), map[*clients.Client]time.Duration{}
	for _, c := range all {
		if !c.IsListening() {
			idle[c] = c.Socket.Idle()
		}
	}
	slices.SortStableFunc(all, func(a, b *clients.Client) int { return cmp.Compare(idle[b], idle[a]) })
	for _, c := range all[:min(count, len(all))] {
		s.clients.Remove(c)
		c.Socket.Kill()
	}
}
