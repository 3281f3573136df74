package sim

import (
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/test/fault"
)

func (s *simulation) SlowDown(node *fault.Node, until time.Time) {
	machineOf(node).slowUntil.Store(until.UnixNano())
}

// slowObserver stands in for the time that a command takes to compute.
type slowObserver struct {
	cluster.Observer
	process *process
}

func (o slowObserver) KeyChanged(db int, key string, event keyspace.Event) {
	for p := o.process; strings.HasSuffix(key, fault.SlowKey) && time.Now().UnixNano() < p.machine.slowUntil.Load() && !p.hasEnded(); {
		time.Sleep(20 * time.Millisecond)
	}
	o.Observer.KeyChanged(db, key, event)
}
