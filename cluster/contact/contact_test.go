package contact

import (
	"testing"
	"time"
)

const step = 50 * time.Millisecond

// pass updates a monitor for a while, and counts what it reports.
func pass(m *Monitor, d time.Duration, state State) (cutOffs, gaps int) {
	for range d / step {
		change := m.Update(m.updatedAt.Add(step), state)
		if change.CutOff {
			cutOffs++
		}
		if change.Gap {
			gaps++
		}
	}
	return cutOffs, gaps
}

func TestAnOrdinaryElectionPutsNoNodeOutOfContact(t *testing.T) {
	const sinceLastPong = 500 * time.Millisecond
	for _, timeout := range []time.Duration{300 * time.Millisecond, time.Second, 5 * time.Second} {
		m := NewMonitor(DefaultRequestTimeout, timeout)
		pass(m, sinceLastPong+2*timeout, State{})
		if m.IsOutOfContact() {
			t.Errorf("with an election timeout of %v, it is out of contact", timeout)
		}
	}
}

func TestEachOutageIsReportedOnce(t *testing.T) {
	m := NewMonitor(DefaultRequestTimeout, 300*time.Millisecond)
	for range 2 {
		if cutOffs, gaps := pass(m, time.Minute, State{}); cutOffs != 1 || gaps != 1 || !m.IsCutOff() {
			t.Errorf("a minute with no leader gives %d cut-offs and %d gaps", cutOffs, gaps)
		}
		pass(m, step, State{HasLeader: true, CanServe: true})
		if m.IsOutOfContact() {
			t.Error("it is out of contact with a leader")
		}
	}
	if m.Leaderless() != 2*time.Minute {
		t.Errorf("it has been leaderless for %v", m.Leaderless())
	}
}

func TestALeaderIsNotEnough(t *testing.T) {
	for name, state := range map[string]State{
		"it cannot serve":      {HasLeader: true},
		"the leader is silent": {HasLeader: true, CanServe: true, Silence: time.Hour},
		"it has been removed":  {HasLeader: true, CanServe: true, IsRemoved: true},
	} {
		if cutOffs, gaps := pass(NewMonitor(DefaultRequestTimeout, 0), 3*time.Second, state); cutOffs != 1 || gaps != 0 {
			t.Errorf("when %s, there are %d cut-offs and %d gaps", name, cutOffs, gaps)
		}
	}
}

func TestAPauseOfTheProcessIsNoOutage(t *testing.T) {
	m := NewMonitor(DefaultRequestTimeout, 0)
	if change := m.Update(m.updatedAt.Add(time.Hour), State{}); change.CutOff || change.Gap || m.IsOutOfContact() {
		t.Errorf("it reports %+v", change)
	}
	m = NewMonitor(700*time.Millisecond, 0)
	m.Update(m.updatedAt.Add(time.Hour), State{})
	if _, gaps := pass(m, 400*time.Millisecond, State{}); gaps != 0 {
		t.Error("a pause and then an election make a gap")
	}
}
