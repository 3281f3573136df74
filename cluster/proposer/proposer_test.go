package proposer

import (
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// scene is a Proposer that has caught up, and the test is its leader and its replica.
type scene struct {
	*Proposer
	peer.Leader
	t     *testing.T
	term  fsm.Term // 0 for no leader
	sent  chan fsm.Proposal
	hello fsm.Hello
}

func play(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{t: t, term: 1, sent: make(chan fsm.Proposal, 100)}
		s.Proposer = New(Config{
			Hello: fsm.Hello{Node: "a"}, Random: rand.Uint64, Committed: func(int, int, time.Duration) {},
			Route: func() (peer.Route, bool) { return peer.Route{Leader: s, Term: s.term}, s.term != 0 },
		})
		go s.Run(t.Context())
		s.Wake()
		s.hello = s.next().(fsm.Hello)
		s.Reconcile([]fsm.Member{{Hello: fsm.Hello{Node: "a", Nonce: s.hello.Nonce}, Incarnation: 7}})
		synctest.Wait()
		test(s)
	})
}

func (s *scene) Propose(proposal fsm.Proposal) { s.sent <- proposal }

// next returns what has been sent, or nil.
func (s *scene) next() fsm.Body {
	synctest.Wait()
	if len(s.sent) == 0 {
		return nil
	}
	entry, err := fsm.DecodeEntry((<-s.sent).Stamped(fsm.Stamp{}))
	if err != nil {
		s.t.Fatal(err)
	}
	return entry.Body
}

func (s *scene) changeLeader(term fsm.Term) {
	synctest.Wait()
	s.term = term
	s.Wake()
}

func (s *scene) write(hasLeft func() bool) chan error {
	done := make(chan error, 2)
	s.Submit(time.Second, hasLeft, unanswered(fsm.Command{Args: []string{"INCR", "n"}}), func(err error) { done <- err })
	return done
}

func (s *scene) want(done chan error, want error) {
	s.t.Helper()
	synctest.Wait()
	if len(done) != 1 {
		s.t.Fatalf("there are %d outcomes, want %v", len(done), want)
	}
	if got := <-done; !errors.Is(got, want) {
		s.t.Errorf("got %v, want %v", got, want)
	}
}

func TestWritesGatherBehindTheBatchInFlight(t *testing.T) {
	play(t, func(s *scene) {
		first := s.write(nil)
		id := s.next().(*fsm.Batch).ID
		s.write(nil)
		s.write(nil)
		if s.next() != nil {
			s.t.Error("two batches are in flight")
		}
		s.Claim(id)
		s.Applied()
		s.want(first, nil)
		time.Sleep(longestLinger)
		if next := s.next().(*fsm.Batch); len(next.Commands) != 2 || next.ID.Sequence != id.Sequence+1 {
			s.t.Errorf("the next batch is %+v", next)
		}
	})
}

func TestABatchIsSentAgainUnderTheSameID(t *testing.T) {
	play(t, func(s *scene) {
		s.write(nil)
		id := s.next().(*fsm.Batch).ID
		s.changeLeader(2)
		if again := s.next().(*fsm.Batch).ID; again != id {
			s.t.Errorf("a new leader gets %v, and the old one got %v", again, id)
		}
		time.Sleep(2 * firstResend)
		s.Expire(time.Now())
		if again := s.next().(*fsm.Batch).ID; again != id {
			s.t.Errorf("it is repeated as %v, and was %v", again, id)
		}
	})
}

func TestOnlyWhatHasLeftTheNodeIsUncertain(t *testing.T) {
	play(t, func(s *scene) {
		sent := s.write(nil)
		id := s.next().(*fsm.Batch).ID
		queued := s.write(nil)
		s.Expire(time.Now().Add(time.Minute))
		s.want(sent, peer.ErrUncertain)
		s.want(queued, peer.ErrTryAgain)
		if s.Claim(id) != nil {
			s.t.Error("a request that has failed is given replies")
		}
	})
}

func TestABatchThatIsBeingAppliedCannotTimeOut(t *testing.T) {
	play(t, func(s *scene) {
		done := s.write(nil)
		s.Claim(s.next().(*fsm.Batch).ID)
		s.Expire(time.Now().Add(time.Minute))
		s.Applied()
		s.want(done, nil)
	})
}

func TestNothingIsSentForAClientThatHasLeft(t *testing.T) {
	play(t, func(s *scene) {
		s.want(s.write(func() bool { return true }), ErrWithdrawn)
		if s.next() != nil {
			s.t.Error("it was sent")
		}
	})
}

func TestABatchWithinASnapshotIsUncertainUnlessItMustBeApplied(t *testing.T) {
	play(t, func(s *scene) {
		s.changeLeader(0)
		done := s.write(nil)
		s.SubmitUntilApplied(fsm.Command{Args: []string{"UNWATCH"}})
		s.changeLeader(2)
		id := s.next().(*fsm.Batch).ID
		s.Reconcile([]fsm.Member{{Hello: fsm.Hello{Node: "a", Nonce: s.hello.Nonce}, Incarnation: id.Incarnation, Sequence: id.Sequence}})
		s.want(done, peer.ErrUncertain)
		if again := s.next().(*fsm.Batch).Commands; len(again) != 1 || again[0].Args[0] != "UNWATCH" {
			s.t.Errorf("the next batch has %v", again)
		}
	})
}

func TestARunThatAnEarlierHelloDisplacesSaysHelloAgain(t *testing.T) {
	play(t, func(s *scene) {
		s.Reconcile([]fsm.Member{{Hello: fsm.Hello{Node: "a", Nonce: s.hello.Nonce + 1}, Incarnation: 9}})
		if hello := s.next().(fsm.Hello); hello.Nonce == s.hello.Nonce || s.Incarnation() != 0 {
			s.t.Errorf("it sends %+v as incarnation %d", hello, s.Incarnation())
		}
	})
}
