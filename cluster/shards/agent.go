// Package shards is a node's dealings with the other shards. The leader of a shard describes its
// members, spreads its map, drives the moves that it has been ordered, and passes on what is
// published. Any member takes the other shards' requests to its own log.
//
// All of it follows from the replicated state of package fsm/shard, and every step is safe to repeat.
// So a new leader goes on where the last one stopped, and a deposed one does no harm.
package shards

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/resp"
)

// These requests are no commands, and are not logged.
const (
	// ping asks whether a shard has a majority.
	ping = "ping"
	// digest asks for a hash of its map.
	digest = "digest"
)

// retryInterval is how soon a step that has failed is tried again.
const retryInterval = 50 * time.Millisecond

// Config is what an Agent needs of its node.
type Config struct {
	// Do runs a command through the node's own log, and returns its reply in RESP.
	Do func(args ...string) ([]byte, error)
	// CatchUp returns once a majority has confirmed that the replica is up to date.
	CatchUp func() error
	// Call sends a request to a peer address.
	Call func(address string, request *peer.ShardRequest) (peer.ShardReply, error)
	// Members returns those that a leader knows, the master first.
	Members func() []shard.Member
	Random  func() uint64
	Logger  hclog.Logger
}

// Agent does nothing, and uses no time, until its cluster is a shard.
type Agent struct {
	config  Config
	state   atomic.Pointer[shard.State]
	changed sched.Signal
	// gossip is nil unless the node leads a shard.
	gossip atomic.Pointer[gossip]
}

// New returns the Agent of a node that has applied nothing.
func New(config Config) *Agent { return &Agent{config: config, changed: sched.NewSignal()} }

// Follow must be called after each entry. It does not wait.
func (a *Agent) Follow(s *shard.State) {
	if a.state.Load() != s {
		a.state.Store(s)
		a.changed.Raise()
	}
}

// Lead does a leader's work until ctx ends. Its last calls may overlap the next term's, since every step is safe to repeat.
func (a *Agent) Lead(ctx context.Context) {
	for a.state.Load() == nil {
		if !a.awaitChange(ctx) {
			return
		}
	}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	g := &gossip{Agent: a, ctx: ctx, jobs: &jobs, links: map[shard.ID]*link{}}
	a.gossip.Store(g)
	defer a.gossip.CompareAndSwap(g, nil)
	jobs.Go(func() { sched.Every(ctx, peer.ProbeInterval, g.tend) })
	a.move(ctx)
}

func (a *Agent) awaitChange(ctx context.Context) bool {
	select {
	case <-a.changed:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		a.changed.Raise() // in case that was meant for the next term
		return false
	}
	return true
}

// Serve answers another shard's request.
func (a *Agent) Serve(request *peer.ShardRequest) (*peer.ShardReply, error) {
	s := a.state.Load()
	if s == nil || s.Map.Deployment != request.Deployment || string(s.Self) != request.To || len(request.Args) == 0 {
		return nil, errors.New("the node at that address is not of that shard")
	}
	reply := resp.NewWriter(resp.RESP2)
	switch args := request.Args; {
	case args[0] == ping:
		reply.OK()
		return &peer.ShardReply{Reply: reply.Bytes()}, a.config.CatchUp()
	case args[0] == digest:
		reply.Bulk(digestOf(&s.Map))
		return &peer.ShardReply{Reply: reply.Bytes()}, nil
	case args[0] == shards.Inform && len(args) == 2:
		reply.Bulk(s.Map.Marshal())
		return &peer.ShardReply{Reply: reply.Bytes()}, a.inform(args[1])
	case args[0] == shards.Receive || args[0] == shards.Publish:
		answer, err := a.config.Do(args...)
		return &peer.ShardReply{Reply: answer}, err
	}
	return nil, fmt.Errorf("a shard takes no %.32q from another", request.Args[0])
}

// inform logs another shard's map, if that has any news.
func (a *Agent) inform(marshalled string) error {
	other, err := shard.UnmarshalMap(marshalled)
	if s := a.state.Load(); err == nil && !s.Informed(&other).Map.Equal(&s.Map) {
		err = a.do(shards.Inform, marshalled)
	}
	return err
}

func (a *Agent) do(args ...string) error {
	_, err := parse(a.config.Do(args...))
	return err
}
