package shards

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// A shard tells all others when its own members or slots change. Once in each exchangeInterval it
	// also compares maps with one other, so that news gets round a broken link. That is all that an idle shard does.
	exchangeInterval = time.Second
	// backlogBytes is how much that was published may wait for a shard, before more is dropped.
	backlogBytes = 4 * limits.MiB
)

// gossip is one leader's traffic with the other shards, but for moves.
type gossip struct {
	*Agent
	ctx  context.Context
	jobs *sync.WaitGroup

	// These are what the others have last been told of this shard, and when one was last picked.
	toldVersion uint64
	toldSlots   []slot.Range
	exchanged   time.Time

	mu    sync.Mutex
	links map[shard.ID]*link
}

// link is what waits to be sent to one shard. The gossip's mutex guards it.
type link struct {
	wake    sched.Signal
	owesMap bool
	// messages has channels and messages in turn.
	messages     []string
	messageBytes int
}

func (g *gossip) tend() {
	if members := g.config.Members(); len(members) > 0 && !slices.Equal(members, g.state.Load().Own().Members) {
		_ = g.do(shards.Describe, shard.MarshalMembers(members)) // the next turn sees whether it worked
	}
	s := g.state.Load()
	others := slices.DeleteFunc(s.Map.Present(), func(other shard.Shard) bool { return other.ID == s.Self })
	version, slots := s.Own().Version, s.Map.SlotsOf(s.Self)
	hasNews := version != g.toldVersion || !slices.Equal(slots, g.toldSlots)
	g.toldVersion, g.toldSlots = version, slots

	g.mu.Lock()
	defer g.mu.Unlock()
	for _, other := range others {
		if isNew := g.links[other.ID] == nil; isNew || hasNews {
			g.linkTo(other.ID).tell()
		}
	}
	if len(others) > 0 && time.Since(g.exchanged) >= exchangeInterval {
		g.exchanged = time.Now()
		g.linkTo(others[g.config.Random()%uint64(len(others))].ID).tell()
	}
}

func (l *link) tell() {
	l.owesMap = true
	l.wake.Raise()
}

func (g *gossip) linkTo(id shard.ID) *link {
	if g.links[id] == nil {
		l := &link{wake: sched.NewSignal()}
		g.links[id] = l
		g.jobs.Go(func() { g.serve(id, l) })
	}
	return g.links[id]
}

// Relay passes a message on to the other shards' subscribers, at most once. It does not wait.
func (a *Agent) Relay(channel, message string) {
	g := a.gossip.Load()
	if g == nil {
		return
	}
	channel, message = strings.Clone(channel), strings.Clone(message)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, other := range a.state.Load().Map.Shards {
		if l := g.links[other.ID]; l != nil && !other.HasLeft && l.messageBytes < backlogBytes {
			const sliceBytes = 32
			l.messages, l.messageBytes = append(l.messages, channel, message), l.messageBytes+len(channel)+len(message)+sliceBytes
			l.wake.Raise()
		}
	}
}

func (g *gossip) serve(id shard.ID, l *link) {
	target, failures := caller{Agent: g.Agent}, 0
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-l.wake:
		}
		g.mu.Lock()
		owesMap, messages := l.owesMap, l.messages
		l.owesMap, l.messages, l.messageBytes = false, nil, 0
		g.mu.Unlock()

		var err error
		if len(messages) > 0 { // they are not sent again, since they may have arrived
			_, err = target.call(id, append([]string{shards.Publish}, messages...)...)
		}
		if owesMap && err == nil {
			err = g.exchange(&target, id)
		}
		if failures++; err == nil || g.state.Load().Map.Shard(id).HasLeft {
			failures = 0
			continue
		}
		if failures == 2*limits.Members {
			g.config.Logger.Warn("cannot reach a shard", "shard", id, "reason", err)
		}
		sched.Sleep(g.ctx, min(time.Duration(failures-1)*retryInterval, exchangeInterval))
		g.mu.Lock()
		l.tell() // which also finds a member that answers, for the next messages
		g.mu.Unlock()
	}
}

// exchange sends no map unless the two differ, so what an idle shard sends does not grow with the number of shards.
func (g *gossip) exchange(target *caller, id shard.ID) error {
	theirs, err := target.call(id, digest)
	own := &g.state.Load().Map
	if err != nil || theirs.Text == digestOf(own) {
		return err
	}
	if theirs, err = target.call(id, shards.Inform, own.Marshal()); err != nil {
		return err
	}
	return g.inform(theirs.Text)
}

func digestOf(m *shard.Map) string {
	sum := sha256.Sum256([]byte(m.Marshal()))
	return string(sum[:])
}
