package push

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/redis/glob"
	"github.com/latchkey-kv/latchkey/resp"
)

// Hub is one node's subscriptions. The zero Hub has none.
type Hub struct {
	subscriptions atomic.Int64

	mu     sync.Mutex
	topics [pubsub.Kinds]map[string]*topic
}

type topic struct {
	pattern glob.Pattern // of a Pattern
	members map[*Mailbox]struct{}
}

// IsEmpty reports whether nobody is subscribed.
func (h *Hub) IsEmpty() bool { return h.subscriptions.Load() == 0 }

// Subscribe adds a subscription that the Mailbox does not have yet.
func (h *Hub) Subscribe(m *Mailbox, kind pubsub.Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[kind][name]
	if t == nil {
		t = &topic{members: map[*Mailbox]struct{}{}}
		name = strings.Clone(name)
		if kind == pubsub.Pattern {
			t.pattern = glob.Compile(name)
		}
		if h.topics[kind] == nil {
			h.topics[kind] = map[string]*topic{}
		}
		h.topics[kind][name] = t
	}
	t.members[m] = struct{}{}
	h.subscriptions.Add(1)
	m.subscriptions.Add(1)
}

// Unsubscribe ends a subscription that the Mailbox has.
func (h *Hub) Unsubscribe(m *Mailbox, kind pubsub.Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.topics[kind][name]
	delete(t.members, m)
	if len(t.members) == 0 {
		delete(h.topics[kind], name)
	}
	if len(h.topics[kind]) == 0 {
		h.topics[kind] = nil // a map keeps the room that it once needed
	}
	h.subscriptions.Add(-1)
	m.subscriptions.Add(-1)
}

// Publish posts a message by channel and by pattern, and counts the deliveries.
func (h *Hub) Publish(channel, text string) (receivers int) {
	if h.IsEmpty() {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	receivers = h.topics[pubsub.Channel][channel].post("message", channel, text)
	for pattern, t := range h.topics[pubsub.Pattern] {
		if pubsub.Hears(t.pattern, channel) {
			receivers += t.post("pmessage", pattern, channel, text)
		}
	}
	return receivers
}

// PublishShard is Publish for shard channels.
func (h *Hub) PublishShard(channel, text string) (receivers int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.topics[pubsub.Shard][channel].post("smessage", channel, text)
}

func (t *topic) post(parts ...string) int {
	if t == nil {
		return 0
	}
	m := &message{write: func(w *resp.Writer) {
		w.Push(len(parts))
		for _, part := range parts {
			w.Bulk(part)
		}
	}}
	for member := range t.members {
		member.post(m)
	}
	return len(t.members)
}

// CloseAll closes every subscriber's connection, which is the only way to tell it
// that it has missed messages.
func (h *Hub) CloseAll() {
	for kind := range pubsub.Kinds {
		h.CloseSome(kind, func(string) bool { return true })
	}
}

// CloseSome is CloseAll for the subscribers of some topics.
func (h *Hub) CloseSome(kind pubsub.Kind, isChosen func(name string) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, t := range h.topics[kind] {
		if !isChosen(name) {
			continue
		}
		for member := range t.members {
			member.end()
		}
	}
}

// Names returns the names that have subscribers, in order.
func (h *Hub) Names(kind pubsub.Kind) []string {
	h.mu.Lock()
	names := slices.Collect(maps.Keys(h.topics[kind]))
	h.mu.Unlock()
	slices.Sort(names)
	return names
}

// CountNames returns how many names have subscribers.
func (h *Hub) CountNames(kind pubsub.Kind) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.topics[kind])
}

// CountSubscribers returns how many subscribers a name has.
func (h *Hub) CountSubscribers(kind pubsub.Kind, name string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.topics[kind][name]; t != nil {
		return len(t.members)
	}
	return 0
}
