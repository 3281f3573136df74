package master

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

type noMembers struct{ Members }

func (noMembers) Links() map[string]*peer.Link { return nil }

func appointed(epoch fsm.Index, node string) fsm.Master {
	return fsm.Master{Epoch: epoch, Appointment: fsm.Appointment{Node: node, Incarnation: 1, Address: node, CutOffMillis: 2500}}
}

func TestOnlyChangesAfterTheReplayAreAnnounced(t *testing.T) {
	var incarnation ticket.Incarnation
	var announced []string
	tracker := NewTracker(Config{
		Incarnation: func() ticket.Incarnation { return incarnation },
		Changed:     func(from, to string) { announced = append(announced, from+" to "+to) },
	})
	tracker.Note(appointed(1, "a"))
	tracker.Note(appointed(2, "b"))
	incarnation = 9
	tracker.Note(appointed(3, "b"))
	tracker.Note(appointed(4, "c"))
	if !slices.Equal(announced, []string{"b to c"}) {
		t.Errorf("it has announced %q", announced)
	}
}

func TestASilentMasterIsReplacedOnlyOnceItHasSentItsClientsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := NewTracker(Config{Self: fsm.Appointment{Node: "a"}, Incarnation: func() ticket.Incarnation { return 9 }, Members: noMembers{}})
		tracker.Note(appointed(1, "b"))
		succession := tracker.Succession(time.Now(), func(string) time.Time { return time.Time{} })
		for _, want := range []bool{false, true} {
			time.Sleep(3 * time.Second)
			if _, isDue := succession.Due(t.Context()); isDue != want {
				t.Errorf("an appointment is due: %v", isDue)
			}
		}
	})
}

type linkedMembers struct {
	Members
	links map[string]*peer.Link
}

func (m linkedMembers) Links() map[string]*peer.Link { return m.links }

func TestAMasterThatWentSilentInAnOutageIsNotNamedBeforeTheNewLeaderCanReplaceIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := fsm.Term(1)
		tracker := NewTracker(Config{
			Members: linkedMembers{links: map[string]*peer.Link{"b": {}}},
			Route:   func() (peer.Route, bool) { return peer.Route{Term: term}, true },
		})
		tracker.NoteLeader()
		time.Sleep(time.Minute)
		term++
		for _, want := range []bool{false, false, true} {
			if got := tracker.SeemsToServe(appointed(1, "b"), time.Now()); got != want {
				t.Errorf("it seems to serve: %v", got)
			}
			tracker.NoteLeader()
			time.Sleep(3 * time.Second)
		}
	})
}
