package server

import (
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/liveness"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/server/clients"
)

// probeReviewInterval is how often the connections are looked at. To change a socket's
// options at each wait would cost a worker eight system calls a job.
const probeReviewInterval = time.Second

// whileWaiting is how a blocked client or a subscriber is probed. If its host has
// vanished it would be handed jobs and locks, or be counted as listening. It is given
// up after 12 s, which is within 15 s even if the review and the system's timers are late.
var whileWaiting = liveness.Policy{Idle: 4 * time.Second, Interval: 2 * time.Second}

// probeClients closes the connections of hosts that have vanished without closing them.
func (s *Server) probeClients() {
	var applied map[*clients.Client]liveness.Policy
	for sched.Sleep(s.ctx, probeReviewInterval) {
		current := make(map[*clients.Client]liveness.Policy, len(applied))
		for _, c := range s.clients.All() {
			policy := s.probePolicy(c)
			if old, known := applied[c]; !known || old != policy {
				c.Socket.SetProbing(policy)
			}
			current[c] = policy
			if c.Socket.HasVanished(policy) {
				c.Socket.Kill()
			}
		}
		applied = current
	}
}

func (s *Server) probePolicy(c *clients.Client) liveness.Policy {
	usual := liveness.After(s.settings.Get().KeepAliveSeconds)
	isStrictEnough := usual.Limit() > 0 && usual.Limit() < whileWaiting.Limit()
	if !isStrictEnough && c.IsListening() {
		return whileWaiting
	}
	return usual
}
