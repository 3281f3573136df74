package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// shardTimeout ends a request of another shard's before that shard gives up on the connection.
const shardTimeout = 1500 * time.Millisecond

// leadShard is no part of the term's own work, since the node's next term waits for that to end,
// and a call to another shard can take seconds to fail.
func (n *Node) leadShard(term context.Context) {
	n.running.Go(func() { n.shards.Lead(term) })
}

// do runs one of the node's own commands through the log, and returns its reply.
func (n *Node) do(args ...string) ([]byte, error) {
	step := fsm.Step{Command: fsm.Command{Args: args}, Spec: fsm.TableAt(level.Latest).Named(args[0])}
	reply, done := resp.NewWriter(resp.RESP2), make(chan error, 1)
	n.Submit(shardTimeout, nil, &fsm.Request{Steps: []fsm.Step{step}, Reply: reply}, func(err error) { done <- err })
	select {
	case err := <-done:
		return reply.Bytes(), err
	case <-n.ctx.Done():
		return nil, ErrUncertain
	}
}

func (n *Node) confirmMajority() error {
	_, err := n.reader.Await(shardTimeout)
	return err
}

// shardMembers returns the members that have announced themselves, the master first. It returns none
// unless this node leads, and there is a master.
func (n *Node) shardMembers() (all []shard.Member) {
	if n.leading() == nil {
		return nil
	}
	var master string
	n.replica.Inspect(func(m *fsm.Machine, _ logical.Time) { master = m.Master().Node })
	announced := n.replica.Announced()
	for _, m := range n.configuration() {
		i := slices.IndexFunc(announced, func(a fsm.Member) bool { return a.Node == m.ID })
		if i < 0 || m.Nonce == "" {
			continue
		}
		id := sha256.Sum256([]byte(m.Nonce))
		member := shard.Member{
			Node: m.ID, ID: hex.EncodeToString(id[:20]), IsDown: !n.Reaches(m.ID),
			Address: announced[i].Address, PeerAddress: n.members.AnnouncedAddress(m),
		}
		if m.ID == master {
			all = slices.Insert(all, 0, member)
		} else {
			all = append(all, member)
		}
	}
	if len(all) == 0 || all[0].Node != master {
		return nil
	}
	return all
}

// relay is told of each message that is published on a shard. Only the leader that logged it passes it on.
func (n *Node) relay(term fsm.Term, channel, message string) {
	if l := n.leading(); l != nil && l.Term() == term {
		n.shards.Relay(channel, message)
	}
}
