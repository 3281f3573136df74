package cluster

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// The roster changes by one member at a time, and the leader's followers are
// brought up to date before the next change begins. So they are those of the
// latest roster or of the one before, and a majority of either meets every
// majority that could elect another leader. Reads rely on that.

// seatFollowers matches the followers to the roster.
func (l *leadership) seatFollowers() {
	members := l.node.relink()
	l.mu.Lock()
	defer l.mu.Unlock()
	followers, voters := make([]*follower, 0, len(members)), 1
	for _, s := range members {
		if s.id == l.node.config.ID {
			continue
		}
		f := l.follower(s.id)
		if f.nonce != s.nonce {
			f = &follower{appends: appends{hurry: newSignal()}}
		}
		f.seat, f.link = s, l.node.link(s.id)
		if followers = append(followers, f); s.voter {
			voters++
		}
	}
	for _, f := range l.followers {
		if !slices.Contains(followers, f) {
			f.abandon()
		}
	}
	l.followers, l.quorum = followers, voters/2+1
}

// isMember reports whether a sender runs on the directory that holds its seat.
func (l *leadership) isMember(from identity.Identity) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.follower(from.Node).nonce == from.Nonce
}

// change makes a change to the roster, and returns an index by which it was
// committed. A change that is already so succeeds, so any may be repeated.
func (l *leadership) change(request peer.ChangeRequest) (fsm.Index, error) {
	l.changing.Lock()
	defer l.changing.Unlock()
	future, err := l.plan(request, l.node.roster())
	if err == nil && future == nil {
		return l.commit(fsm.Tick{}) // shows that this node still leads
	}
	if err == nil {
		err = await(l.ctx, future)
		l.seatFollowers()
	}
	if err != nil {
		return 0, err
	}
	return fsm.Index(future.Index()), nil
}

// plan starts a change, unless it is refused or there is nothing to do.
func (l *leadership) plan(request peer.ChangeRequest, members roster) (raft.IndexFuture, error) {
	id := raft.ServerID(request.Node)
	s, seated := members.find(request.Node)
	wanted := seat{id: request.Node, nonce: request.Nonce, address: request.Address}
	switch {
	case request.Kind == peer.Add && seated && s.nonce == wanted.nonce:
		return nil, nil
	case request.Kind == peer.Add:
		if err := cmp.Or(members.checkNewcomer(wanted), l.node.checkNewcomerLevel(request)); err != nil {
			return nil, err
		}
		return l.core.AddNonvoter(id, wanted.label(), 0, 0), nil
	case !seated && request.Repeated && request.Kind == peer.Remove:
		return nil, nil
	case !seated:
		return nil, peer.Refusalf("there is no node %q", id)
	case request.Kind == peer.Promote && s.voter:
		return nil, nil
	case request.Kind == peer.Promote && !l.hasCaughtUp(s.id):
		return nil, peer.Refusalf("node %q has not caught up: it will be promoted as soon as it has", id)
	case request.Kind == peer.Promote:
		return l.core.AddVoter(id, s.label(), 0, 0), nil
	}
	if err := l.checkRemoval(s); err != nil {
		return nil, err
	}
	if s.id == l.node.config.ID {
		return nil, errors.Join(errors.New("the leader must hand over before it is removed"), l.node.handOver(""))
	}
	return l.core.RemoveServer(id, 0, 0), nil
}

func (r roster) checkNewcomer(wanted seat) error {
	s, seated := r.find(wanted.id)
	switch {
	case seated && s.nonce != "":
		return peer.Refusalf("there is already a node %q, with another data directory. "+
			"If that node is running, correct --id. If its data is lost, remove it first: latchkey member remove %s", s.id, s.id)
	case !seated && len(r) >= limits.Members:
		return peer.Refusalf("the limit is %d members", limits.Members)
	}
	for _, other := range r {
		if other.id != wanted.id && other.address == wanted.address {
			return peer.Refusalf("node %q has the address %s", other.id, other.address)
		}
	}
	return nil
}

// checkRemoval refuses to leave voters of which no majority is up. Only answers to
// new probes count: a node that has just died has a recent one.
func (l *leadership) checkRemoval(leaving seat) error {
	const patience = time.Second
	asked := time.Since(l.began)
	for {
		l.probeAll()
		err := l.majorityWithout(leaving, asked)
		if err == nil || time.Since(l.began) > asked+patience || !sleep(l.ctx, pulse/5) {
			return err
		}
	}
}

func (l *leadership) majorityWithout(leaving seat, asked time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	voters, down := 1, []string(nil)
	if leaving.id == l.node.config.ID {
		voters = 0
	}
	for _, f := range l.followers {
		if f.voter && f.id != leaving.id {
			if voters++; f.ack.Sent < asked {
				down = append(down, f.id)
			}
		}
	}
	switch {
	case voters == 0:
		return peer.Refusalf("node %q is the only voter", leaving.id)
	case voters-len(down) < voters/2+1:
		slices.Sort(down)
		return peer.Refusalf("without node %q there would be no majority, since %q are not answering the leader", leaving.id, down)
	}
	return nil
}

// hasCaughtUp reports whether a follower is near enough to the end of the log
// that commits would not have to wait for it.
func (l *leadership) hasCaughtUp(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.follower(id)
	return f.isLive() && f.matched >= l.first && uint64(f.matched)+maxUncommitted >= l.core.CommitIndex()
}

// runMembership makes the changes that nobody needs to ask for. One that fails is
// tried again at the next beat.
func (l *leadership) runMembership() {
	for nextBeat(l.ctx) {
		// These are read before the roster, so a node that is here and not there is gone.
		announced := slices.Clone(l.node.replica.announced())
		members := l.node.roster()
		for _, s := range members {
			i := slices.IndexFunc(announced, func(m fsm.Member) bool { return m.Node == s.id })
			if i < 0 {
				continue
			}
			announced = slices.Delete(announced, i, i+1)
			// Its hello shows that it has applied its snapshot and knows its own seat.
			if !s.voter && l.hasCaughtUp(s.id) {
				_, _ = l.change(peer.ChangeRequest{Kind: peer.Promote, Node: s.id})
			}
			l.recordAddress(s.id)
		}
		for _, gone := range announced {
			_, _ = l.commit(fsm.Removal{Incarnation: gone.Incarnation})
		}
		l.raiseLevel()
		_ = l.logMemoryLimits()
	}
}

// recordAddress logs a member's new address, for nodes that have not heard of it.
func (l *leadership) recordAddress(id string) {
	l.changing.Lock()
	defer l.changing.Unlock()
	s, seated := l.node.roster().find(id)
	if address := l.node.announcedAddress(s); seated && address != "" && address != s.address {
		s.address = address
		_ = await(l.ctx, l.core.AddNonvoter(raft.ServerID(id), s.label(), 0, 0)) // a voter stays one
	}
}
