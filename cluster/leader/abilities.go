package leader

import (
	"cmp"
	"slices"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// This is the part of membership that logs what all members can follow and hold.

// logLevel raises the level, unless it is that high already.
func (m *membership) logLevel(wanted level.Level) (err error) {
	if wanted > m.replica.Level() {
		_, err = m.commit(fsm.Upgrade{Level: wanted})
	}
	return err
}

// raiseLevel logs the highest level that every member can follow. It goes both by what
// they have logged and by what they run at this moment. A member that is down may be on
// its way back to an older release.
func (m *membership) raiseLevel() {
	m.changing.Lock() // so that no older release joins meanwhile
	defer m.changing.Unlock()
	supported := m.own.Level
	for _, node := range m.replica.Announced() {
		supported = min(supported, node.Release.Level)
	}
	for _, f := range m.progress.list() {
		remote := m.members.Remote(f.ID)
		if remote == nil || !m.progress.isLive(f.ID) {
			return
		}
		supported = min(supported, remote.MaxLevel)
	}
	_ = m.logLevel(supported)
}

// checkNewcomerLevel refuses a node that would stop as soon as it had joined.
func (m *membership) checkNewcomerLevel(request peer.ChangeRequest) error {
	isReservation := request.Nonce == ""
	if highest := max(request.MaxLevel, level.First); !isReservation && highest < m.replica.Level() {
		return peer.Refusalf("the cluster is at level %d, and node %q follows levels up to %d: run a newer latchkey-node, without --max-level",
			m.replica.Level(), request.Node, highest)
	}
	return nil
}

// logMemoryLimits logs the limits that the members state in their handshakes. A member
// that has no link keeps the limit that is logged, or that it had as a founder.
func (m *membership) logMemoryLimits() (err error) {
	if !m.replica.Level().Has(level.MemoryLimits) {
		return nil
	}
	var logged fsm.MemoryLimits
	if !m.replica.InspectUntil(m.log.Context(), func(machine *fsm.Machine, _ logical.Time) { logged = machine.MemoryLimits() }) {
		return ErrChanged
	}
	current := fsm.MemoryLimits{{Node: m.progress.self, Bytes: m.own.Memory}}
	for _, f := range m.progress.list() {
		bytes := cmp.Or(logged.Of(f.ID), m.own.FounderMemory(f.Nonce))
		if remote := m.members.Remote(f.ID); remote != nil {
			bytes = remote.Memory
		}
		if bytes > 0 {
			current = append(current, fsm.MemoryLimit{Node: f.ID, Bytes: bytes})
		}
	}
	slices.SortFunc(current, func(a, b fsm.MemoryLimit) int { return cmp.Compare(a.Node, b.Node) })
	if !slices.Equal(current, logged) {
		_, err = m.commit(current)
	}
	return err
}
