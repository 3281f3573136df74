package subscription

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/server/pipeline"
)

// Node is the cluster, which is told of this node's subscribers.
type Node interface {
	Submit(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error))
	RequestTimeout() time.Duration
	Status() cluster.Status
}

// Announcer keeps the state machine told of how many subscribers this node has.
//
// It announces counts and not differences, and submits them with its mutex held. A
// node's requests take effect in order, so the last count for a topic is the true one, and
// an announcement that may have been lost is simply made again.
type Announcer struct {
	// Node must be set before Run is called, or any client subscribes.
	Node  Node
	table *command.Table
	// isOn is set once the replica is at a level that counts subscribers.
	isOn atomic.Bool
	wake sched.Signal

	mu     sync.Mutex
	topics map[pubsub.Topic]tally
	bytes  int
	// stale are the topics that are to be announced, though no client waits for that.
	stale []pubsub.Topic
}

type tally struct {
	// count includes the changes that are on their way through the log.
	count   int
	isStale bool
}

// deltas is by how much the counts of some topics change.
type deltas map[pubsub.Topic]int

// NewAnnouncer returns the Announcer of a node with no subscribers.
func NewAnnouncer(table *command.Table) *Announcer {
	return &Announcer{table: table, wake: sched.NewSignal(), topics: map[pubsub.Topic]tally{}}
}

// Follow is told the level after each entry. There may be subscribers already when it rises.
func (a *Announcer) Follow(reached level.Level) {
	if reached.Has(level.SharedSubscribers) && !a.isOn.Load() {
		a.isOn.Store(true)
		a.RepeatAll()
	}
}

// RepeatAll announces every count again, for when the state machine has none of this node's subscribers.
func (a *Announcer) RepeatAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for topic := range a.topics {
		a.markStale(topic)
	}
}

// adjust changes counts, and has them announced in the background.
func (a *Announcer) adjust(changes deltas) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for topic, delta := range changes {
		a.add(topic, delta)
		a.markStale(topic)
	}
}

// announce changes counts, and has submit send them at once. If the topics would then take
// more than room, it does neither and reports false.
func (a *Announcer) announce(changes deltas, room int64, submit func(*fsm.Request)) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	growth := 0
	for topic := range changes {
		if _, known := a.topics[topic]; !known {
			growth += topic.Bytes()
		}
	}
	if growth > 0 && int64(a.bytes+growth) > room {
		return false
	}
	var announcement connection.Announcement
	for topic, delta := range changes {
		announcement = announcement.Add(topic, a.add(topic, delta))
	}
	submit(a.requestFor(announcement))
	return true
}

// announceStale submits some of the stale topics, and returns those.
func (a *Announcer) announceStale(done func(error)) (sent deltas) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.stale) == 0 {
		a.stale = nil
		return nil
	}
	sent = deltas{}
	var announcement connection.Announcement
	for bytes := 0; len(a.stale) > 0 && bytes < pipeline.RunBytes; a.stale = a.stale[1:] {
		topic := a.stale[0]
		count := a.topics[topic].count
		a.store(topic, tally{count: count})
		announcement, sent[topic] = announcement.Add(topic, count), 0
		bytes += topic.Bytes()
	}
	a.Node.Submit(a.Node.RequestTimeout(), nil, a.requestFor(announcement), done)
	return sent
}

func (a *Announcer) add(topic pubsub.Topic, delta int) (count int) {
	t := a.topics[topic]
	t.count += delta
	a.store(topic, t)
	return t.count
}

func (a *Announcer) markStale(topic pubsub.Topic) {
	if t := a.topics[topic]; a.isOn.Load() && !t.isStale {
		a.store(topic, tally{count: t.count, isStale: true})
		a.stale = append(a.stale, topic)
		a.wake.Raise()
	}
}

func (a *Announcer) store(topic pubsub.Topic, t tally) {
	if _, known := a.topics[topic]; known {
		a.bytes -= topic.Bytes()
	}
	if t == (tally{}) {
		delete(a.topics, topic)
	} else {
		a.topics[topic] = t
		a.bytes += topic.Bytes()
	}
}

func (a *Announcer) isEmpty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.topics) == 0
}

// Run sends the stale topics. Once the server is stopping it goes on for a moment, so that
// the subscribers who are being closed are not counted any longer.
func (a *Announcer) Run(serving context.Context) {
	const lastTry = time.Second
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	context.AfterFunc(serving, func() { time.AfterFunc(lastTry, giveUp) })
	stopping, done := serving.Done(), make(chan error, 1)
	for {
		sent := a.announceStale(func(err error) { done <- err })
		if sent != nil {
			select {
			case err := <-done:
				if err != nil {
					a.adjust(sent)
				}
				continue
			case <-ctx.Done():
				return
			}
		}
		if serving.Err() != nil && a.isEmpty() {
			return
		}
		select {
		case <-a.wake:
		case <-stopping:
			stopping = nil
		case <-ctx.Done():
			return
		}
	}
}

func (a *Announcer) requestFor(announcement connection.Announcement) *fsm.Request {
	return &fsm.Request{Steps: []fsm.Step{{Command: fsm.Command{Args: announcement}, Spec: a.table.Named(announcement[0])}}}
}
