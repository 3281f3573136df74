package push

import (
	"bytes"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

type client struct {
	bytes, unsent           int
	isInterrupted, isKilled bool
}

func (c *client) Interrupt()              { c.isInterrupted = true }
func (*client) Dismiss()                  {}
func (c *client) Unsent() int             { return c.unsent }
func (c *client) CountMessages(bytes int) { c.bytes += bytes }
func (c *client) Kill()                   { c.isKilled = true }
func (c *client) Overflow()               { c.Kill() }

func TestAMailboxIsCollectedUpToAPlace(t *testing.T) {
	var hub Hub
	c := new(client)
	m := NewMailbox(c)
	hub.Subscribe(m, pubsub.Channel, "news")
	hub.Publish("news", "first")
	place := m.Posted()
	c.isInterrupted = false // the connection has woken
	hub.Publish("news", "second")
	if got := m.Collect(place); len(got) != 1 || !bytes.Contains(got[0], []byte("first")) || m.Collect(place) != nil {
		t.Fatalf("got %q, want the first message once", got)
	}
	if !c.isInterrupted {
		t.Error("nothing will wake the connection for the second message")
	}

	c.unsent = limits.UnreadMessageBytes
	hub.Publish("news", "too many")
	if got := m.Collect(m.Posted()); !c.isKilled || got != nil || c.bytes != 0 {
		t.Errorf("past the limit: killed %v, with %q left and %d bytes counted", c.isKilled, got, c.bytes)
	}
}

func TestNoLoopLeavesOutOnlyTheClientsOwnChanges(t *testing.T) {
	m, tracker := NewMailbox(new(client)), &Tracker{MaxBytes: limits.MiB}
	m.SetProtocol(resp.RESP3)
	cache := &options{Cache: Cache{Owner: m, Target: m, NoLoop: true}, tracker: tracker}
	tracker.Start(cache.Cache, nil)
	replica := fsmtest.New(t, fsm.NoObserver{})
	replica.Hooks.Tracker = cache
	replica.Do("mget", "own", "other")

	cache.SetWriting(true)
	tracker.Changed("own")
	cache.SetWriting(false)
	for _, key := range []string{"other", "other", "unread"} {
		tracker.Changed(key)
	}
	if got := m.Collect(m.Posted()); len(got) != 1 || !bytes.Contains(got[0], []byte("other")) {
		t.Errorf("got %q, want one invalidation of the other key", got)
	}
}
