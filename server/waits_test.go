package server

import (
	"slices"
	"testing"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func TestAKilledClientLeavesTheElementToTheNextInLine(t *testing.T) {
	value := keyspace.Value{Kind: keyspace.String.Kind, Object: datastructs.NewBuffer("x")}
	killed := &wait{conn: &conn{}, block: &command.Block{Kind: value.Kind}}
	next := &wait{conn: &conn{}, block: killed.block}
	killed.conn.killed.Store(true)
	var l line
	l.takers.PushBack(killed)
	l.takers.PushBack(next)
	if ready := l.satisfiedBy(value); !slices.Equal(ready, []*wait{next}) {
		t.Errorf("%v are tried, want only %p", ready, next)
	}
}

func TestAKilledClientIsNotTriedAgain(t *testing.T) {
	var ws waits
	ws.init()
	// It has no server, so a try that went ahead would panic.
	c := &conn{}
	w := ws.add(c, &fsm.Step{
		Spec:    &command.Spec{Flags: command.Write},
		Blocked: &command.Block{Keys: []string{"jobs"}, OnAnyChange: true},
	})
	c.killed.Store(true)
	if ws.retryAll(); w.trying {
		t.Error("it is being tried")
	}
}
