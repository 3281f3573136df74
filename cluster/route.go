package cluster

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// route is the way to a leader that is ready: it is this node, or at the end of
// a channel. What was sent by another route may be lost, and is sent again.
type route struct {
	term    fsm.Term
	local   *leadership
	channel *peer.Channel
}

// route reports false while this node knows no such leader.
func (n *Node) route() (route, bool) {
	c, latest := n.core.Load(), n.clock.get()
	if c == nil || latest.term != fsm.Term(c.CurrentTerm()) {
		return route{}, false
	}
	if _, leader := c.LeaderWithID(); leader == "" || string(leader) != latest.leader {
		return route{}, false
	}
	if latest.leader == n.config.ID {
		l := n.leading()
		return route{term: latest.term, local: l}, l != nil && l.term == latest.term && !c.isStalled()
	}
	channel := n.link(latest.leader).Channel()
	return route{term: latest.term, channel: channel}, channel != nil
}

// routeChanged sends off whatever was waiting for a route.
func (n *Node) routeChanged() {
	n.proposer.wake.raise()
	n.reader.ask()
}

// takeReading records the leader's clock. A term's first reading is also the
// sign that its leader is ready.
func (n *Node) takeReading(r reading) {
	if n.clock.set(r) {
		n.routeChanged()
	}
}

// inbound takes what arrives from other nodes.
type inbound struct{ *Node }

func (n inbound) Receive(from *peer.Channel, message peer.Message) {
	c := n.core.Load()
	if c == nil {
		return
	}
	switch m := message.(type) {
	case peer.Probe:
		if m.Term < fsm.Term(c.CurrentTerm()) {
			return
		}
		wall := logical.Unix(n.config.WallClock().UnixMilli())
		ack := peer.Ack{Term: m.Term, Sent: m.Sent, Wall: wall, Listening: n.config.Observer.Listening()}
		if from.ReportsApplied() {
			ack.Applied = fsm.Index(n.replica.applied.Load())
		}
		from.Send(ack)
		n.mastership.probedOn.Store(from)
		if m.Time != 0 {
			n.takeReading(reading{leader: from.Node, term: m.Term, time: m.Time, at: time.Now()})
		}
	case peer.Ack:
		if l := n.leadership.Load(); l != nil && l.term == m.Term {
			l.acknowledged(from, m)
		}
	case peer.Proposal:
		n.proposed(from.Identity, m)
	case peer.ReadRequest:
		if l := n.leading(); l != nil && l.isMember(from.Identity) {
			l.confirm(m, from)
		}
	case peer.ReadPoint:
		n.takeReading(reading{leader: from.Node, term: m.Term, time: m.Time, at: time.Now()})
		n.reader.answered(m)
	case peer.CommitNotice:
		c.transport.noticeCommit(c, from.Node, m)
	}
}

func (n inbound) proposed(by identity.Identity, proposal peer.Proposal) {
	if l := n.leading(); l != nil && l.isMember(by) {
		l.expectInterest(by.Node)
		l.append(fsm.Proposal(proposal))
	}
}

func (n inbound) Call(from identity.Identity, request any, snapshot io.Reader) raft.RPCResponse {
	c := n.core.Load()
	if c == nil {
		return raft.RPCResponse{Error: errStarting}
	}
	switch r := request.(type) {
	case *peer.ProposeRequest:
		n.proposed(from, r.Proposal)
		return raft.RPCResponse{Response: &peer.Done{}}
	case *peer.ChangeRequest:
		l := n.leading()
		if l == nil {
			return raft.RPCResponse{Error: raft.ErrNotLeader}
		}
		result, err := l.answerChange(*r)
		return raft.RPCResponse{Response: &result, Error: err}
	case *peer.FollowersRequest:
		return raft.RPCResponse{Response: new(n.Followers())}
	case *peer.IncarnationRequest:
		return raft.RPCResponse{Response: new(n.proposer.currentIncarnation())}
	case *peer.TransferRequest:
		return raft.RPCResponse{Response: &peer.Done{}, Error: n.handOver(r.To)}
	}
	return c.transport.serve(c, from, request, snapshot)
}
