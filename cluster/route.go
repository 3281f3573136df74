package cluster

import (
	"github.com/latchkey-kv/latchkey/cluster/leader"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// route returns the way to a leader that is ready, if this node knows one. A leader
// sends readings of its clock only once it is.
func (n *Node) route() (peer.Route, bool) {
	raft, latest := n.raft.Load(), n.clock.Latest()
	if raft == nil || latest.Term != raft.Term() || latest.Leader == "" || latest.Leader != raft.LeaderID() {
		return peer.Route{}, false
	}
	route := peer.Route{LeaderID: latest.Leader, Term: latest.Term}
	if latest.Leader == n.config.ID {
		l := n.leading()
		route.Leader = l
		return route, l != nil && l.Term() == latest.Term && !raft.IsStalled()
	}
	channel := n.members.Channel(latest.Leader)
	route.Leader = channel
	return route, channel != nil
}

// routeChanged sends off whatever was waiting for a route.
func (n *Node) routeChanged() {
	n.proposer.Wake()
	n.reader.Ask()
}

func (n *Node) noteEnded(id string) {
	if raft := n.raft.Load(); raft != nil {
		raft.NoteEnded(id)
	}
}

func (n *Node) takeReading(leader string, term fsm.Term, now logical.Time) {
	if isNewTerm := n.clock.Record(leader, term, now); isNewTerm {
		n.routeChanged()
	}
}

// leading returns this node's leadership, if it has one that is ready.
func (n *Node) leading() *leader.Leadership {
	if l := n.leadership.Load(); l != nil && l.IsReady() {
		return l
	}
	return nil
}

func (n *Node) expectDeadline(deadline logical.Time) {
	if l := n.leading(); l != nil {
		l.ExpectDeadline(deadline)
	}
}
