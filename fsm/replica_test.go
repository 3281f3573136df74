package fsm_test

import (
	"bufio"
	"bytes"
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// replica is a Machine with an observer that records the events of each entry.
type replica struct {
	*fsm.Machine
	fsm.NoObserver
	t           fsmtest.T
	events      []string
	subscribers int
}

func newReplica(t fsmtest.T) *replica {
	r := &replica{t: t}
	r.Machine = fsm.New(r)
	return r
}

func (r *replica) KeyChanged(db int, key string, event keyspace.Event) {
	r.events = append(r.events, fmt.Sprint("changed ", db, " ", key, " ", event))
}

func (r *replica) Publish(channel, message string) int {
	r.events = append(r.events, "published "+channel+" "+message)
	return r.subscribers
}

func (r *replica) PublishShard(channel, message string) int {
	return r.Publish("shard "+channel, message)
}

func (r *replica) DatabaseReplaced(db int) { r.events = append(r.events, fmt.Sprint("replaced ", db)) }

func (r *replica) Woken(id ticket.ID, token int64) {
	r.events = append(r.events, fmt.Sprint("woke ", id, " ", token))
}

func (r *replica) Panicked(command, trace string) { r.t.Fatalf("%s panicked: %s", command, trace) }

func (r *replica) digest() string { return r.Snapshot().Digest() }

func (r *replica) apply(index fsm.Index, data []byte, own ...*fsm.Request) {
	entry, err := fsm.DecodeEntry(data)
	if err != nil {
		r.t.Fatalf("decoding entry %d: %v", index, err)
	}
	r.events = nil
	r.Apply(index, entry.Stamp.Term, entry, slices.Values(own))
}

// answer has run serve a proposal's steps, and returns their replies. Each must
// be exactly one value, or nothing if its step blocked.
func (r *replica) answer(p proposal, run func(own *fsm.Request)) (replies []string) {
	request := &fsm.Request{Steps: slices.Clone(p.steps), Reply: resp.NewWriter(p.protocol)}
	run(request)
	for i, step := range request.Steps[:request.Ran] {
		end := request.Reply.Len()
		if i+1 < request.Ran {
			end = request.Steps[i+1].ReplyStart
		}
		reply := request.Reply.Bytes()[step.ReplyStart:end]
		if blocked := step.Blocked != nil; (blocked && len(reply) > 0) || (!blocked && !step.Cancel && !isOneValue(reply)) {
			r.t.Fatalf("%q (blocked: %v) has the reply %q", step.Args, blocked, reply)
		}
		replies = append(replies, string(reply))
	}
	return replies
}

func isOneValue(reply []byte) bool {
	reader := bufio.NewReaderSize(bytes.NewReader(reply), 64)
	_, err := resp.ReadValue(reader)
	_, end := reader.ReadByte()
	return err == nil && end != nil
}
