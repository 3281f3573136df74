package leader

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// silenceTimeout is how long a node may go unheard before the places that its clients
// hold in queues are given up.
const silenceTimeout = 2 * time.Second

// membership changes the members, one at a time. progress is brought up to date before
// the next change begins. So its followers are those of the latest configuration or of
// the one before, and a majority of either meets every majority that could elect another
// leader. Reads rely on that.
type membership struct {
	log      Log
	own      Abilities
	replica  Replica
	members  Members
	progress *progress
	commit   func(fsm.Body) (fsm.Index, error)
	handOver func(to string) error

	// changing is held during a change.
	changing sched.Gate
}

// change returns an index by which a change was committed. A change that is already so
// succeeds, so any may be repeated.
func (m *membership) change(request peer.ChangeRequest) (fsm.Index, error) {
	m.changing.Lock()
	defer m.changing.Unlock()
	latest := m.members.Relink()
	member, isMember := latest.Find(request.Node)
	switch {
	case request.Kind == peer.Add && isMember && member.Nonce == request.Nonce,
		request.Kind == peer.Promote && member.Voter,
		request.Kind == peer.Remove && !isMember && request.Repeated:
		return m.commit(fsm.Tick{}) // shows that this node still leads
	case request.Kind == peer.Add:
		return m.add(latest, request)
	case !isMember:
		return 0, peer.Refusalf("there is no node %q", request.Node)
	case request.Kind == peer.Promote:
		return m.promote(member)
	case request.Nonce != "" && request.Nonce != member.Nonce: // the request is late, or a repeat
		return 0, peer.Refusalf("node %q has been replaced since its removal was asked for: ask again to remove the new one", request.Node)
	}
	return m.remove(member.ID)
}

// changed follows every change that Raft has been given, whatever its result. A change fails
// when a later leader's append arrives, and the configuration may then be that leader's.
// Reads that are still waiting must not be confirmed by a majority of that one.
func (m *membership) changed(index fsm.Index, err error) (fsm.Index, error) {
	latest := m.members.Relink()
	if m.log.IsCurrent() { // asked second, so the configuration is this term's
		m.progress.setMembers(latest)
	}
	return index, err
}

func (m *membership) add(latest members.Configuration, request peer.ChangeRequest) (fsm.Index, error) {
	wanted := members.Member{ID: request.Node, Nonce: request.Nonce, Address: request.Address}
	if err := cmp.Or(latest.CheckNewcomer(wanted), m.checkNewcomerLevel(request)); err != nil {
		return 0, err
	}
	return m.changed(m.log.Put(wanted))
}

func (m *membership) promote(member members.Member) (fsm.Index, error) {
	if !m.hasCaughtUp(member.ID) {
		return 0, peer.Refusalf("node %q has not caught up: it will be promoted as soon as it has", member.ID)
	}
	member.Voter = true
	return m.changed(m.log.Put(member))
}

func (m *membership) hasCaughtUp(id string) bool {
	return m.progress.isLive(id) && m.log.HasCaughtUp(id)
}

// remove refuses to leave voters of which no majority is up. Only answers to new probes
// count: a node that has just died has a recent one.
func (m *membership) remove(id string) (_ fsm.Index, err error) {
	asked := m.progress.probeAll()
	sched.Poll(m.log.Context(), pollInterval, time.Second, func() bool {
		m.progress.probeAll()
		err = m.checkMajorityWithout(id, asked)
		return err == nil
	})
	switch {
	case err != nil:
		return 0, err
	case id == m.progress.self:
		return 0, errors.Join(errors.New("the leader must hand over before it is removed"), m.handOver(""))
	}
	return m.changed(m.log.Remove(id))
}

func (m *membership) checkMajorityWithout(leaving string, asked time.Duration) error {
	voters, down := 1, []string(nil)
	if leaving == m.progress.self {
		voters = 0
	}
	for _, f := range m.progress.list() {
		if !f.Voter || f.ID == leaving {
			continue
		}
		voters++
		if f.ack.Sent < asked {
			down = append(down, f.ID)
		}
	}
	switch {
	case voters == 0:
		return peer.Refusalf("node %q is the only voter", leaving)
	case voters-len(down) < voters/2+1:
		slices.Sort(down)
		return peer.Refusalf("without node %q there would be no majority, since %q are not answering the leader", leaving, down)
	}
	return nil
}

// tend makes the changes that nobody needs to ask for. One that fails is tried again at the next call.
func (m *membership) tend() {
	// These are read before the configuration, so a node that is here and not there is gone.
	announced := m.replica.Announced()
	latest := m.members.Relink()
	for _, node := range announced {
		member, isMember := latest.Find(node.Node)
		if !isMember {
			_, _ = m.commit(fsm.Removal{Incarnation: node.Incarnation})
			continue
		}
		// Its hello shows that it has applied its snapshot, and knows that it is a member.
		if !member.Voter && m.hasCaughtUp(member.ID) {
			_, _ = m.change(peer.ChangeRequest{Kind: peer.Promote, Node: member.ID})
		}
		if m.members.AnnouncedAddress(member) != member.Address {
			m.logAddress(member.ID)
		}
	}
	m.raiseLevel()
	_ = m.logMemoryLimits()
}

// logAddress logs a member's new address, for nodes that have not heard of it.
func (m *membership) logAddress(id string) {
	m.changing.Lock()
	defer m.changing.Unlock()
	member, isMember := m.members.Relink().Find(id)
	if address := m.members.AnnouncedAddress(member); isMember && address != "" && address != member.Address {
		member.Address = address
		_, _ = m.changed(m.log.Put(member))
	}
}

// dropSilent logs which nodes hold tickets, but are no longer heard.
func (m *membership) dropSilent() {
	var due []fsm.Silence
	for _, f := range m.progress.list() {
		if min(time.Since(f.ackedAt), m.progress.age()) <= silenceTimeout {
			continue
		}
		m.replica.InspectUntil(m.log.Context(), func(machine *fsm.Machine, _ logical.Time) {
			for _, node := range machine.Members() {
				if node.Node == f.ID && machine.State().HasTickets(node.Incarnation) {
					due = append(due, fsm.Silence{Incarnation: node.Incarnation})
				}
			}
		})
	}
	for _, silence := range due {
		_, _ = m.commit(silence)
	}
}
