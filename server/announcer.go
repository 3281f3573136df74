package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
)

// announcer keeps the state machine told of how many subscribers this node has.
//
// It announces counts and not differences, and submits them with its mutex held. A
// node's requests take effect in order, so the last word on a topic is the true one, and
// an announcement that may have been lost is simply made again.
type announcer struct {
	// isOn is set once the replica is at a level that counts subscribers.
	isOn atomic.Bool
	wake chan struct{}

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

func (a *announcer) init() { a.wake, a.topics = make(chan struct{}, 1), map[pubsub.Topic]tally{} }

// follow is told the level after each entry. When that rises there may be subscribers already.
func (a *announcer) follow(reached level.Level) {
	if reached.Has(level.SharedSubscribers) && !a.isOn.Load() {
		a.isOn.Store(true)
		a.repeatAll()
	}
}

// repeatAll is for when the state machine has none of this node's subscribers.
func (a *announcer) repeatAll() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for topic := range a.topics {
		a.markStale(topic)
	}
}

// adjust changes counts, and has them announced in the background.
func (a *announcer) adjust(changes deltas) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for topic, delta := range changes {
		a.add(topic, delta)
		a.markStale(topic)
	}
}

// announce changes counts, and has submit send them at once, unless the topics would
// then take more than room.
func (a *announcer) announce(changes deltas, room int64, submit func(connection.Announcement)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	growth := 0
	for topic := range changes {
		if _, known := a.topics[topic]; !known {
			growth += topic.Bytes()
		}
	}
	if growth > 0 && int64(a.bytes+growth) > room {
		return
	}
	var announcement connection.Announcement
	for topic, delta := range changes {
		announcement = announcement.Add(topic, a.add(topic, delta))
	}
	submit(announcement)
}

// announceStale has submit send some of the stale topics, and returns those.
func (a *announcer) announceStale(submit func(connection.Announcement)) (sent deltas) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.stale) == 0 {
		a.stale = nil
		return nil
	}
	sent = deltas{}
	var announcement connection.Announcement
	for bytes := 0; len(a.stale) > 0 && bytes < runBytes; a.stale = a.stale[1:] {
		topic := a.stale[0]
		count := a.topics[topic].count
		a.store(topic, tally{count: count})
		announcement, sent[topic] = announcement.Add(topic, count), 0
		bytes += topic.Bytes()
	}
	submit(announcement)
	return sent
}

func (a *announcer) add(topic pubsub.Topic, delta int) (count int) {
	t := a.topics[topic]
	t.count += delta
	a.store(topic, t)
	return t.count
}

func (a *announcer) markStale(topic pubsub.Topic) {
	if t := a.topics[topic]; a.isOn.Load() && !t.isStale {
		a.store(topic, tally{count: t.count, isStale: true})
		a.stale = append(a.stale, topic)
		select {
		case a.wake <- struct{}{}:
		default:
		}
	}
}

func (a *announcer) store(topic pubsub.Topic, t tally) {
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

func (a *announcer) isEmpty() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.topics) == 0
}

// announceSubscribers sends the stale topics. When the server stops it goes on for a
// moment, so that the subscribers who are being closed are not counted any longer.
func (s *Server) announceSubscribers() {
	a, stopping := &s.announcer, s.ctx.Done()
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	context.AfterFunc(s.ctx, func() { time.AfterFunc(farewell, giveUp) })
	done := make(chan error, 1)
	submit := func(announcement connection.Announcement) {
		s.node.Submit(s.requestFor(announcement), func(err error) { done <- err })
	}
	for {
		if sent := a.announceStale(submit); sent != nil {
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
		if s.isStopping() && a.isEmpty() {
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

func (s *Server) requestFor(announcement connection.Announcement) *fsm.Request {
	return &fsm.Request{Steps: []fsm.Step{{Command: fsm.Command{Args: announcement}, Spec: s.table.Named(announcement[0])}}}
}
