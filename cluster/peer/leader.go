package peer

import (
	"errors"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// The outcomes of a request that gets no reply. The texts are those of the replies.
var (
	// ErrTryAgain means that the request has had no effect, and never will.
	ErrTryAgain = errors.New("TRYAGAIN this node cannot reach a leader with a majority, and the command was not applied")
	// ErrUncertain means that it may have taken effect, or may yet.
	ErrUncertain = errors.New("UNCERTAIN the command was sent but its outcome is not known: it may have been applied, or may yet be")
)

// Leader is what a member can ask of its leader. On a follower that is a Channel.
type Leader interface {
	// Propose and AskReadIndex do not wait, and what they send may be lost.
	Propose(fsm.Proposal)
	AskReadIndex(ReadRequest)
	// Change returns an index by which a change of members was committed, or a Refusal.
	Change(ChangeRequest) (fsm.Index, error)
	// HandOver returns once the leader has stepped down for a member, or for any if to is empty.
	HandOver(to string) error
	Followers() ([]Follower, error)
}

// Route is the way to a leader that is ready. What was sent by another Route may have
// been lost, and is sent again.
type Route struct {
	Leader
	LeaderID string
	Term     fsm.Term
}

// linkBytes is the largest proposal that travels on a link.
const linkBytes = 256 * limits.KiB

// Propose implements Leader.
func (c *Channel) Propose(proposal fsm.Proposal) {
	if len(proposal) <= linkBytes {
		c.Send(Proposal(proposal))
	} else {
		go func() { _ = c.mesh.Call(c.Node, &ProposeRequest{Proposal(proposal)}, &Done{}, nil) }()
	}
}

// AskReadIndex implements Leader.
func (c *Channel) AskReadIndex(request ReadRequest) { c.Send(request) }

// Answer sends the leader's answer to AskReadIndex.
func (c *Channel) Answer(index ReadIndex) { c.Send(index) }

// Change implements Leader.
func (c *Channel) Change(request ChangeRequest) (fsm.Index, error) {
	var result ChangeResult
	err := c.mesh.Call(c.Node, &request, &result, nil)
	if err == nil && result.Refusal != "" {
		err = Refusal(result.Refusal)
	}
	return result.Index, err
}

// ResultOf returns the result of a call for what Leader.Change has returned.
func ResultOf(index fsm.Index, err error) (*ChangeResult, error) {
	if refusal, ok := errors.AsType[Refusal](err); ok {
		return &ChangeResult{Refusal: string(refusal)}, nil
	}
	return &ChangeResult{Index: index}, err
}

// HandOver implements Leader.
func (c *Channel) HandOver(to string) error {
	return c.mesh.Call(c.Node, &TransferRequest{To: to}, &Done{}, nil)
}

// Followers implements Leader.
func (c *Channel) Followers() (all []Follower, err error) {
	err = c.mesh.Call(c.Node, &FollowersRequest{}, &all, nil)
	return all, err
}

// AskIncarnation asks any member which run of it is at the other end.
func (c *Channel) AskIncarnation() (incarnation ticket.Incarnation, err error) {
	err = c.mesh.Call(c.Node, &IncarnationRequest{}, &incarnation, nil)
	return incarnation, err
}
