package proposer

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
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
			Hello: fsm.Hello{Node: "a"}, Random: rand.Uint64, Level: func() level.Level { return level.Latest }, Committed: func(int, int, time.Duration) {},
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

// apply shows each request of a batch to run. With nil they all run whole.
func (s *scene) apply(id fsm.BatchID, run func(*fsm.Request)) {
	for r := range s.Claim(id) {
		if r.Ran = 0; run == nil {
			r.Ran = len(r.Steps)
		} else {
			run(r)
		}
	}
	s.Applied(id)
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
		s.apply(id, nil)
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
		s.apply(s.next().(*fsm.Batch).ID, func(r *fsm.Request) {
			s.Expire(time.Now().Add(time.Minute))
			r.Ran = 1
		})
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

// submit logs a command with one argument, as a connection would whose last request did some work.
func (s *scene) submit(row, tag string, work int) chan error {
	done := make(chan error, 2)
	step := fsm.Step{Command: fsm.Command{Args: []string{row, tag}}, Spec: fsm.TableAt(level.Latest).Named(row)}
	s.Submit(time.Second, nil, &fsm.Request{Steps: []fsm.Step{step}, Work: work}, func(err error) { done <- err })
	return done
}

// wantBatch returns the id of the next batch, whose commands must have some tags.
func (s *scene) wantBatch(tags string) fsm.BatchID {
	s.t.Helper()
	time.Sleep(longestLinger)
	batch, got := s.next().(*fsm.Batch), ""
	for _, c := range batch.Commands {
		got += c.Args[1]
	}
	if got != tags {
		s.t.Fatalf("the batch has %q, want %q", got, tags)
	}
	return batch.ID
}

func TestWhatABatchHasNoRoomForGoesFirstInTheNext(t *testing.T) {
	play(t, func(s *scene) {
		s.changeLeader(0)
		first, second := s.submit("set", "a", 0), s.submit("set", "b", 0)
		s.SubmitUntilApplied(fsm.Command{Args: []string{"set", "c"}})
		s.changeLeader(2)
		id := s.wantBatch("abc")
		s.submit("set", "d", 0)
		room := 1
		s.apply(id, func(r *fsm.Request) { r.Ran, room = room, 0 })
		s.want(first, nil)
		s.apply(s.wantBatch("bcd"), nil)
		s.want(second, nil)
	})
}

func TestHeavyConnectionsTakeTurnsBehindTheLightOnes(t *testing.T) {
	play(t, func(s *scene) {
		s.changeLeader(0)
		s.submit("eval", "A", command.BatchWork)
		s.submit("eval", "B", command.BatchWork/2)
		s.submit("set", "a", 0)
		s.submit("eval", "C", command.BatchWork/2)
		s.submit("eval", "D", command.BatchWork)
		s.changeLeader(2)
		id := s.wantBatch("aA")
		s.submit("set", "b", 0)
		s.apply(id, nil)
		s.apply(s.wantBatch("bBC"), nil)
		s.wantBatch("D")
	})
}

func TestOnlyTheSlowRequestOfABatchOutlastsItsTimeout(t *testing.T) {
	play(t, func(s *scene) {
		s.changeLeader(0)
		before, slow, after := s.submit("set", "a", 0), s.submit("eval", "b", 0), s.submit("set", "c", 0)
		s.changeLeader(2)
		s.apply(s.wantBatch("abc"), func(r *fsm.Request) {
			if r.Steps[0].Args[0] == "eval" {
				s.Expire(time.Now().Add(time.Minute))
				s.want(before, nil)
				s.want(after, peer.ErrUncertain)
			}
			r.Ran = 1
		})
		s.want(slow, nil)
		if len(before)+len(after) > 0 || s.next() != nil {
			s.t.Error("a request is answered or sent twice")
		}
	})
}

func TestRenewalsDoNotWaitForTheBatchInFlight(t *testing.T) {
	play(t, func(s *scene) {
		s.submit("eval", "a", 0)
		s.wantBatch("a")
		s.changeLeader(0)
		sure, doubted := s.submit("lock.renew", "b", 0), s.submit("lock.renew", "c", 0)
		s.changeLeader(1)
		id := s.wantBatch("bc")
		for r := range s.ClaimEarly(id, func(r *fsm.Request) bool { return r.Steps[0].Args[1] == "b" }) {
			r.Ran = 1
		}
		if !id.OfRenewals || s.Claim(id) != nil {
			s.t.Errorf("%+v is in the wrong lane, or is claimed twice", id)
		}
		s.Applied(id)
		s.want(sure, nil)

		s.submit("lock.renew", "d", 0)
		s.apply(s.wantBatch("d"), nil)
		s.Expire(time.Now().Add(time.Minute))
		s.want(doubted, peer.ErrUncertain) // though it waits in a queue, its first copy is committed
	})
}

func TestFullBatchesOfLightRequestsStarveNoHeavyOne(t *testing.T) {
	play(t, func(s *scene) {
		large := func() {
			s.Submit(time.Second, nil, unanswered(fsm.Command{Args: []string{"set", "a", strings.Repeat("x", batchBytes*2/3)}}), func(error) {})
		}
		s.changeLeader(0)
		s.submit("eval", "B", command.BatchWork)
		large()
		large()
		s.changeLeader(2)
		id := s.wantBatch("a")
		large()
		s.apply(id, nil)
		s.wantBatch("aB")
	})
}
