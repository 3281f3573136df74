package cluster

import (
	"errors"
	"io"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/leader"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

var errStarting = errors.New("the node is still starting")

// inbound passes what arrives from other nodes to the part that it is for.
type inbound struct {
	*members.View
	node *Node
}

func (in inbound) Receive(from *peer.Channel, message peer.Message) {
	n := in.node
	raft := n.raft.Load()
	if raft == nil {
		return
	}
	switch m := message.(type) {
	case peer.Probe:
		if m.Term >= raft.Term() {
			n.answerProbe(from, m)
		}
	case peer.Ack:
		if l := n.leadership.Load(); l != nil {
			l.Acknowledged(from.Identity, m)
		}
	case peer.Proposal:
		if l := n.leading(); l != nil {
			l.ProposeFor(from.Identity, fsm.Proposal(m))
		}
	case peer.ReadRequest:
		if l := n.leading(); l != nil {
			l.AskReadIndexFor(from.Identity, m, from)
		}
	case peer.ReadIndex:
		n.takeReading(from.Node, m.Term, m.Time)
		n.reader.Answer(m)
	case peer.CommitNotice:
		raft.TakeNotice(from.Node, m)
	case peer.Uses:
		n.usage.Merge(m, n.replica.Now())
	case peer.Suspicion:
		raft.TakeSuspicion(from.Identity, m)
	}
}

func (n *Node) answerProbe(from *peer.Channel, probe peer.Probe) {
	wall := logical.Unix(n.config.WallClock().UnixMilli())
	ack := peer.Ack{Term: probe.Term, Sent: probe.Sent, Wall: wall, Listening: n.config.Observer.Listening()}
	if from.ReportsApplied() {
		ack.Applied = n.replica.Applied()
	}
	from.Send(ack)
	n.master.Probed(from)
	if probe.Time != 0 {
		n.takeReading(from.Node, probe.Term, probe.Time)
	}
}

func (in inbound) Call(from identity.Identity, request any, snapshot io.Reader) (any, error) {
	n := in.node
	raft, l := n.raft.Load(), n.leading()
	if raft == nil {
		return nil, errStarting
	}
	switch r := request.(type) {
	case *peer.ShardRequest:
		return n.shards.Serve(r)
	case *peer.IncarnationRequest:
		return new(n.proposer.Incarnation()), nil
	case *peer.FollowersRequest:
		return new(n.Followers()), nil
	case *peer.ProposeRequest:
		if l != nil {
			l.ProposeFor(from, fsm.Proposal(r.Proposal))
		}
		return &peer.Done{}, nil
	case *peer.ChangeRequest:
		if l == nil {
			return nil, leader.ErrChanged
		}
		return peer.ResultOf(l.Change(*r))
	case *peer.TransferRequest:
		if l == nil {
			return nil, leader.ErrChanged
		}
		return &peer.Done{}, l.HandOver(r.To)
	}
	return raft.Serve(from, request, snapshot)
}

// Join adds a blank node that has dialled this one. What can be refused with no leader
// is refused here, since a wiped node may be why there is none.
func (in inbound) Join(newcomer peer.Remote, address string, onlyIfReserved bool) (uint64, error) {
	latest, wanted := in.Latest(), members.Member{ID: newcomer.Node, Nonce: newcomer.Nonce, Address: address}
	switch _, isKnown := latest.Find(wanted.ID); {
	case len(latest) == 0:
		return 0, errStarting
	case latest.Has(newcomer.Identity):
	case !isKnown && onlyIfReserved:
		return 0, peer.Refusalf("no place is reserved for node %q", wanted.ID)
	default:
		if err := latest.CheckNewcomer(wanted); err != nil {
			return 0, err
		}
	}
	index, err := in.node.change(peer.ChangeRequest{Kind: peer.Add, Node: wanted.ID, Nonce: wanted.Nonce, Address: address, MaxLevel: newcomer.MaxLevel})
	return uint64(index), err
}
