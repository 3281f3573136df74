package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

type memberCommand struct {
	Add      memberAdd      `cmd:"" help:"Reserve a place for a blank node that will start with --peers. A node started with --join needs none."`
	Remove   memberRemove   `cmd:"" help:"Remove a member for good, unless that would lose the majority."`
	Promote  memberPromote  `cmd:"" help:"Give a member its vote. The leader does this by itself, once the member has caught up."`
	Transfer memberTransfer `cmd:"" help:"Have the leader hand over."`
}

type memberAdd struct {
	ID   string `arg:"" help:"The new node's --id."`
	Peer string `arg:"" help:"Its peer address, as HOST:PORT."`
}

func (m *memberAdd) Run(ctx context.Context, g *globals) error {
	return g.askCluster(ctx, "", fmt.Sprintf("A place is reserved for %s. Start it with a blank data directory.", m.ID), "RAFT.ADD", m.ID, m.Peer)
}

type memberRemove struct {
	ID string `arg:"" help:"The member."`
}

func (m *memberRemove) Run(ctx context.Context, g *globals) error {
	return g.askCluster(ctx, m.ID, fmt.Sprintf("%s is removed. If it is running, it will stop.", m.ID), "RAFT.REMOVE", m.ID)
}

type memberPromote struct {
	ID string `arg:"" help:"The member."`
}

func (m *memberPromote) Run(ctx context.Context, g *globals) error {
	return g.askCluster(ctx, "", m.ID+" is a voter.", "RAFT.PROMOTE", m.ID)
}

type memberTransfer struct {
	ID string `arg:"" optional:"" help:"The new leader. Without it, the voter that is furthest along."`
}

func (m *memberTransfer) Run(ctx context.Context, g *globals) error {
	if m.ID == "" {
		return g.askCluster(ctx, "", "The leader has handed over.", "RAFT.TRANSFER")
	}
	return g.askCluster(ctx, "", m.ID+" leads.", "RAFT.TRANSFER", m.ID)
}

// askCluster sends a command to one node, which takes it to the leader. It prefers
// a node that knows the leader, and that is not the one to avoid. It repeats only a
// command that is known not to have been applied.
func (g *globals) askCluster(ctx context.Context, avoid, done string, command ...any) error {
	for began := time.Now(); ; time.Sleep(retryPause) {
		switch err := g.askOnce(ctx, avoid, command); {
		case err == nil:
			_, err = fmt.Println(done)
			return err
		case redis.HasErrorPrefix(err, "TRYAGAIN") && time.Since(began) < g.Timeout:
		case errors.As(err, new(redis.Error)):
			return errors.New(strings.TrimPrefix(err.Error(), "ERR "))
		case isOutage(err):
			return fmt.Errorf("the change may or may not have been made, which 'latchkey status' will show: %w", err)
		default:
			return err
		}
	}
}

func (g *globals) askOnce(ctx context.Context, avoid string, command []any) error {
	members, err := g.surveyPatiently(ctx)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(m member) bool { return m.err != nil })
	if len(members) == 0 {
		return errors.New("the node that answered is not a member of a cluster")
	}
	best := members[0]
	for _, m := range members {
		if m.info["raft_leader_id"] != "" && m.id != avoid {
			best = m
		}
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	return best.redis.Do(ctx, command...).Err()
}
