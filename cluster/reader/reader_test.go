package reader

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
)

type leader struct {
	peer.Leader
	asked chan peer.ReadRequest
}

func (l *leader) AskReadIndex(request peer.ReadRequest) { l.asked <- request }

func newReader() (*Reader, chan peer.ReadRequest) {
	l := &leader{asked: make(chan peer.ReadRequest, 10)}
	route := func() (peer.Route, bool) { return peer.Route{Leader: l, Term: 1}, true }
	return New(Config{Route: route, Timeout: time.Second, Confirmed: func(time.Duration) {}}), l.asked
}

func read(r *Reader) chan error {
	done := make(chan error, 1)
	go func() {
		_, err := r.Await(time.Second)
		done <- err
	}()
	synctest.Wait()
	return done
}

func isDone(read chan error) bool {
	synctest.Wait()
	return len(read) > 0
}

func TestAReadWaitsUntilItsIndexIsApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, asked := newReader()
		done := read(r)
		r.Answer(peer.ReadIndex{ID: (<-asked).ID, Index: 5})
		r.Applied(4)
		if isDone(done) {
			t.Fatal("it ran before entry 5")
		}
		r.Applied(5)
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func TestAnAnswerServesOnlyTheReadsThatCameBeforeItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, asked := newReader()
		first, second, third := read(r), read(r), read(r)
		r.Answer(peer.ReadIndex{ID: (<-asked).ID})
		if !isDone(first) || isDone(second) || isDone(third) {
			t.Fatal("the first answer should serve the first read alone")
		}
		r.Answer(peer.ReadIndex{ID: (<-asked).ID})
		if !isDone(second) || !isDone(third) || len(asked) > 0 {
			t.Error("the other reads should share one request")
		}
	})
}

func TestALostRequestIsRepeatedUntilTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, asked := newReader()
		done := read(r)
		time.Sleep(resendInterval)
		r.Expire(time.Now())
		if len(asked) != 2 || isDone(done) {
			t.Errorf("there have been %d requests", len(asked))
		}
		time.Sleep(time.Second)
		r.Expire(time.Now())
		if err := <-done; !errors.Is(err, peer.ErrTryAgain) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAClosedReaderFailsEveryRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, _ := newReader()
		before := read(r)
		r.Close()
		if !errors.Is(<-before, peer.ErrTryAgain) || !errors.Is(<-read(r), peer.ErrTryAgain) {
			t.Error("a read has not failed")
		}
	})
}

func TestALoginWaitsOnlyUntilTheUsersAreKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, asked := newReader()
		data, login := read(r), make(chan error, 1)
		go func() { login <- r.AwaitUsers(time.Second) }()
		synctest.Wait()
		for range 2 {
			r.Answer(peer.ReadIndex{ID: (<-asked).ID, Index: 5})
		}
		r.UsersKnown(4)
		if isDone(login) || !r.HasLogins() {
			t.Fatal("entry 5 may change the users")
		}
		r.UsersKnown(5)
		if !isDone(login) || isDone(data) {
			t.Error("the login should go ahead, and the read wait")
		}
		r.Close()
	})
}
