package master

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// A master that is killed and restarted has the same address, and answers its peers. The log
// shows that it is another run only once its hello is committed, which can take any time.
// Clients that were sent to it meanwhile would be sent on with commands in flight. So each
// node asks the process at the other end of its link which run it is. A Sentinel asks again
// for each client, since the link to a run that has ended can seem up for a while.

// runIdentity is what a node knows of the process that it reaches under the master's name.
type runIdentity int

const (
	unknownRun runIdentity = iota
	appointedRun
	laterRun
)

type runAnswer struct {
	channel  *peer.Channel
	epoch    fsm.Index
	askedAt  time.Time
	identity runIdentity
}

// identifyRun goes by a question that was asked at or after a time. It never waits. If it
// does not know yet, it asks, and the caller tries again.
func (t *Tracker) identifyRun(master fsm.Master, since time.Time) runIdentity {
	channel := t.config.Members.Links()[master.Node].Channel()
	if last := t.lastRun.Load(); last != nil && last.channel == channel && last.epoch == master.Epoch && !last.askedAt.Before(since) {
		return last.identity
	}
	if channel != nil && t.isAsking.CompareAndSwap(false, true) {
		go func() {
			defer t.isAsking.Store(false)
			answer := &runAnswer{channel, master.Epoch, time.Now(), laterRun}
			if incarnation, err := channel.AskIncarnation(); err == nil {
				if incarnation == master.Incarnation {
					answer.identity = appointedRun
				}
				t.lastRun.Store(answer)
			}
		}()
	}
	return unknownRun
}
