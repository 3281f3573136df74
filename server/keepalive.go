package server

import (
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/liveness"
)

// probeReview is how often the connections are looked at. To change a socket's
// options at each wait would cost a worker eight system calls a job.
const probeReview = time.Second

// whileWaiting is how a blocked client or a subscriber is probed. If its host has
// vanished it would be handed jobs and locks, or be counted as listening. It is given
// up after 12 s, which is within 15 s even if the review and the system's timers are late.
var whileWaiting = liveness.Policy{Idle: 4 * time.Second, Interval: 2 * time.Second}

// probeClients closes the connections of hosts that have vanished without a word.
func (s *Server) probeClients() {
	ticker := time.NewTicker(probeReview)
	defer ticker.Stop()
	var applied map[*conn]liveness.Policy
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		current := make(map[*conn]liveness.Policy, len(applied))
		for _, c := range s.clients() {
			policy := s.probePolicy(c)
			if old, known := applied[c]; !known || old != policy {
				policy.Apply(c.socket)
			}
			current[c] = policy
			if s.now()-c.profile.get().active >= policy.Limit() && policy.IsOverdue(c.socket) {
				c.Kill()
			}
		}
		applied = current
	}
}

func (s *Server) probePolicy(c *conn) liveness.Policy {
	usual := liveness.After(s.settings.Load().KeepAliveSeconds)
	isStrictEnough := usual.Limit() > 0 && usual.Limit() < whileWaiting.Limit()
	if !isStrictEnough && (c.mailbox.IsSubscribed() || s.waits.isWaiting(c)) {
		return whileWaiting
	}
	return usual
}
