package fsmtest

import (
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/resp"
)

// Pipeline returns a function that applies some writes in one entry, as a busy node does,
// and drops their replies. It is for benchmarks, so it does all that it can beforehand.
func (c *Cluster) Pipeline(writes ...[]string) (apply func()) {
	c.t.Helper()
	batch, request := &fsm.Batch{}, &fsm.Request{Reply: resp.NewWriter(c.Protocol)}
	for _, args := range writes {
		spec, err := fsm.TableAt(c.answering.Level()).LookupLogged(args)
		if err != "" {
			c.t.Fatalf("%q: %s", args, err)
		}
		cmd := fsm.Command{Args: args, DB: c.DB}
		batch.Commands, request.Steps = append(batch.Commands, cmd), append(request.Steps, fsm.Step{Command: cmd, Spec: spec})
	}
	return func() {
		c.sequence++
		batch.ID = fsm.BatchID{Incarnation: c.incarnation, Sequence: c.sequence}
		request.Reply.Truncate(0)
		c.Append(batch, request)
	}
}
