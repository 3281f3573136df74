package leader

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

type answers chan peer.ReadIndex

func (a answers) Answer(index peer.ReadIndex) { a <- index }

func TestAReadNeedsAMajorityThatAnswersAfterIt(t *testing.T) {
	for name, c := range map[string]struct {
		followers, silent string
		term              fsm.Term
		want              bool
	}{
		"the asker and the leader are two of three": {"bc", "bc", term, true},
		"any third of five will do":                 {"bcde", "bcd", term, true},
		"earlier answers do not count":              {"bcde", "cde", term, false},
		"the asker is in another term":              {"bc", "", term + 1, false},
	} {
		lead(t, c.followers, func(s *scene) {
			s.setNow(c.silent, silence)
			got := make(answers, 2)
			s.AskReadIndexFor(identity.Identity{Node: "b", Nonce: "b"}, peer.ReadRequest{ID: 1, Term: c.term}, got)
			time.Sleep(2 * hedgeDelay)
			if (len(got) == 1) != c.want {
				t.Errorf("%s: there are %d answers", name, len(got))
			}
		})
	}
}

func TestALaterLeadersConfigurationConfirmsNoRead(t *testing.T) {
	lead(t, "bcde", func(s *scene) {
		s.setNow("cde", silence)
		got := make(answers, 1)
		s.AskReadIndexFor(identity.Identity{Node: "b", Nonce: "b"}, peer.ReadRequest{ID: 1, Term: term}, got)
		s.overruledBy = s.Relink()[1:4]
		_, _ = s.membership.changed(s.log.Remove("e"))
		time.Sleep(time.Second)
		if len(got) > 0 {
			t.Error("two of five voters have confirmed a read")
		}
	})
}

func TestAnotherDirectoryOfAMembersNameIsNotHeard(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		impostor, got, before := identity.Identity{Node: "b", Nonce: "wiped"}, make(answers, 1), s.Applied()
		s.AskReadIndexFor(impostor, peer.ReadRequest{ID: 1, Term: term}, got)
		s.ProposeFor(impostor, fsm.Propose(fsm.Tick{}))
		time.Sleep(time.Second)
		if len(got) > 0 || s.Applied() != before {
			t.Error("it was heard")
		}
	})
}

func TestAnIdleLeaderLogsOnlyTheDeadlinesThatPass(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		s.Propose(fsm.Propose(fsm.Hello{Node: "a", Nonce: 1}))
		id := fsm.BatchID{Incarnation: ticket.Incarnation(s.Applied()), Sequence: 1}
		s.Propose(fsm.Propose(&fsm.Batch{ID: id, Commands: []fsm.Command{{Args: []string{"SET", "k", "v", "EX", "10"}}}}))
		set := s.Applied()
		for want := range fsm.Index(2) {
			time.Sleep(9 * time.Second)
			if got := s.Applied() - set; got != want {
				t.Errorf("there are %d more entries, want %d", got, want)
			}
		}
	})
}

func TestTheOffsetFollowsOnlyAMajorityOfWallClocks(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		before := s.offset()
		for i, want := range []logical.Offset{0, 3_600_000} {
			s.set("bc"[i:i+1], func(o *other) { o.wallAhead = time.Hour })
			if moved := s.offset() - before; max(moved-want, want-moved) > peerWallTolerance {
				t.Errorf("with %d clocks an hour ahead, it has moved by %d ms", i+1, moved)
			}
		}
	})
}

func TestAMemberIsRemovedOnlyIfAMajorityStaysUp(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		s.setNow("c", silence)
		if _, err := s.Change(peer.ChangeRequest{Kind: peer.Remove, Node: "b"}); !errors.As(err, new(peer.Refusal)) {
			t.Errorf("removing the node that is up gives %v", err)
		}
		if _, err := s.Change(peer.ChangeRequest{Kind: peer.Remove, Node: "c"}); err != nil || len(s.Relink()) != 2 {
			t.Errorf("removing the node that is down gives %v", err)
		}
	})
}

func TestALateRemovalSparesANewNodeOfTheSameName(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		_, err := s.Change(peer.ChangeRequest{Kind: peer.Remove, Node: "c", Nonce: "the last c", Repeated: true})
		if !errors.As(err, new(peer.Refusal)) || len(s.Relink()) != 3 {
			t.Errorf("got %v, and the members are %v", err, s.Relink())
		}
	})
}

func TestANewcomerIsPromotedOnceItHasCaughtUp(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		if _, err := s.Change(peer.ChangeRequest{Kind: peer.Add, Node: "d", Nonce: "d", Address: "d"}); err != nil {
			t.Fatal(err)
		}
		s.Propose(fsm.Propose(fsm.Hello{Node: "d", Nonce: 1}))
		for _, isBehind := range []bool{true, false} {
			s.set("d", func(o *other) { o.isBehind = isBehind })
			if d, _ := s.Relink().Find("d"); d.Voter == isBehind {
				t.Errorf("it is behind: %v, and a voter: %v", isBehind, d.Voter)
			}
		}
	})
}

func TestTheLevelRisesOnlyWhileEveryMemberIsUpAndCanFollow(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		s.set("c", silence)
		s.set("bc", func(o *other) { o.maxLevel = level.Latest })
		if s.Level() != level.First {
			t.Error("it has risen with a member down")
		}
		s.set("c", func(o *other) { o.isSilent = false })
		if s.Level() != level.Latest {
			t.Error("it has not risen")
		}
	})
}

func TestLeadershipGoesOnlyToAFollowerThatHasAppliedTheLog(t *testing.T) {
	lead(t, "bcd", func(s *scene) {
		s.set("b", silence)
		s.set("c", func(o *other) { o.isBehind = true })
		for named, want := range map[string]string{"b": "is not answering", "c": "is still catching up", "x": "there is no node"} {
			if err := s.HandOver(named); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("handing over to %s gives %v", named, err)
			}
		}
		if err := s.HandOver(""); err != nil || s.successor != "d" {
			t.Errorf("it has handed over to %q: %v", s.successor, err)
		}
	})
}

// The node's next term begins only then, and the replica may be waiting for that term's fence.
func TestATermEndsThoughTheReplicaIsBusy(t *testing.T) {
	lead(t, "bc", func(s *scene) {
		s.isBusy.Store(true)
		s.NeedEviction()
		s.timekeeper.wake.Raise()
		s.setNow("b", silence)
		time.Sleep(2 * silenceTimeout)
		applied := s.Applied()
		s.end()
		select {
		case <-s.ended:
		case <-time.After(time.Second):
			s.t.Error("some job is still waiting")
		}
		if s.Applied() != applied {
			s.t.Error("a job has logged an entry without having seen the replica")
		}
	})
}
