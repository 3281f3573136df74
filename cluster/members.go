package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// Member is one node of the cluster.
type Member struct {
	ID, PeerAddress string
	Voter           bool
	// ClientAddress and Release are empty until the node has announced itself.
	ClientAddress string
	Release       fsm.Release
}

func (n *Node) members() (members []Member) {
	announced := n.replica.announced()
	for _, s := range n.roster() {
		member := Member{ID: s.id, PeerAddress: s.address, Voter: s.voter}
		if i := slices.IndexFunc(announced, func(m fsm.Member) bool { return m.Node == s.id }); i >= 0 {
			member.ClientAddress, member.Release = announced[i].Address, announced[i].Release
		}
		members = append(members, member)
	}
	return members
}

// Reserve keeps a seat for a node that will start with a blank directory, and with
// --peers rather than --join.
func (n *Node) Reserve(id, peerAddress string) error {
	if _, taken := n.roster().find(id); taken {
		return fmt.Errorf("there is already a node %q", id)
	}
	_, err := n.change(peer.ChangeRequest{Kind: peer.Add, Node: id, Address: peerAddress})
	return err
}

// Promote makes a voter of a member that has caught up.
func (n *Node) Promote(id string) error {
	_, err := n.change(peer.ChangeRequest{Kind: peer.Promote, Node: id})
	return err
}

// Remove takes a member out of the cluster for good. It stops when it hears of it.
func (n *Node) Remove(id string) error {
	_, err := n.change(peer.ChangeRequest{Kind: peer.Remove, Node: id})
	return err
}

// change takes a request to the leader, again and again until it is answered.
func (n *Node) change(request peer.ChangeRequest) (fsm.Index, error) {
	for start := time.Now(); ; {
		route, ok := n.route()
		var result peer.ChangeResult
		var err error
		switch {
		case !ok:
		case route.local != nil:
			result, err = route.local.answerChange(request)
		default:
			err = n.mesh.Call(route.channel.Node, &request, &result, nil)
		}
		switch {
		case ok && err == nil && result.Refusal != "":
			return 0, peer.Refusal(result.Refusal)
		case ok && err == nil:
			return result.Index, nil
		}
		request.Repeated = request.Repeated || ok
		if time.Since(start) > n.config.RequestTimeout || !sleep(n.ctx, pulse) {
			if request.Repeated {
				return 0, ErrUncertain
			}
			return 0, ErrTryAgain
		}
	}
}

func (l *leadership) answerChange(request peer.ChangeRequest) (peer.ChangeResult, error) {
	index, err := l.change(request)
	if refusal := peer.Refusal(""); errors.As(err, &refusal) {
		return peer.ChangeResult{Refusal: string(refusal)}, nil
	}
	return peer.ChangeResult{Index: index}, err
}

// Join seats a blank node that has dialled this one.
func (n inbound) Join(newcomer peer.Remote, address string, onlyIfReserved bool) (uint64, error) {
	members, wanted := n.roster(), seat{id: newcomer.Node, nonce: newcomer.Nonce, address: address}
	// What can be refused with no leader is: a wiped node may be why there is none.
	switch s, seated := members.find(wanted.id); {
	case len(members) == 0:
		return 0, errStarting
	case seated && s.nonce == wanted.nonce:
	case !seated && onlyIfReserved:
		return 0, peer.Refusalf("no seat is reserved for node %q", wanted.id)
	default:
		if err := members.checkNewcomer(wanted); err != nil {
			return 0, err
		}
	}
	index, err := n.change(peer.ChangeRequest{Kind: peer.Add, Node: wanted.id, Nonce: wanted.nonce, Address: address, MaxLevel: newcomer.MaxLevel})
	return uint64(index), err
}
