package locks

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestAHolderThatPausedPastItsLeaseIsFenced(t *testing.T) {
	t.Parallel()
	name, paused, next := t.Name(), shared.Dial(t), shared.Dial(t)
	stale := paused.Do("LOCK.ACQUIRE", name, "paused", "50").Text
	token := next.Do("LOCK.ACQUIRE", name, "next", foreverMillis, "WAIT", foreverMillis).Text
	want(t, next.Do("LOCK.GUARD", name, token, "SET", name, "new"), "OK")

	want(t, strings.Fields(paused.Do("LOCK.GUARD", name, stale, "SET", name, "old").Text)[0], "FENCED")
	want(t, paused.Do("LOCK.RENEW", name, "paused", foreverMillis), "(nil)")
	want(t, paused.Do("LOCK.RELEASE", name, "paused"), "(integer) 0")
	want(t, next.Do("LOCK.GUARD", name, token, "GET", name), `"new"`)
}

func TestAWaiterThatTimesOutAsTheLockFreesIsToldOrPassedOver(t *testing.T) {
	t.Parallel()
	holder, waiter, next := shared.Dial(t), shared.Dial(t), shared.Dial(t)
	for round := range 20 {
		// The waiter's time runs out from just before the lease does to just after.
		name := fmt.Sprint(t.Name(), round)
		holder.Do("LOCK.ACQUIRE", name, "holder", "20")
		waiter.Send("LOCK.ACQUIRE", name, "waiter", foreverMillis, "WAIT", strconv.Itoa(5+round))
		next.Send("LOCK.ACQUIRE", name, "next", "1", "WAIT", foreverMillis)
		if !waiter.Receive().Null {
			want(t, waiter.Do("LOCK.RELEASE", name, "waiter"), "(integer) 1")
		}
		want(t, string(next.Receive().Type), ":")
	}
}

func TestAWaiterThatLeavesAsTheLockFreesIsToldOrPassedOver(t *testing.T) {
	t.Parallel()
	c, holder, next := dial(t, shared.Addr), shared.Dial(t), shared.Dial(t)
	for round := range 20 {
		name := fmt.Sprint(t.Name(), round)
		holder.Do("LOCK.ACQUIRE", name, "holder", foreverMillis)
		waiter, err := net.Dial("tcp", shared.Addr)
		if err != nil {
			t.Fatal(err)
		}
		defer waiter.Close()
		fmt.Fprintf(waiter, "LOCK.ACQUIRE %s waiter %s WAIT %[2]s\r\n", name, foreverMillis)
		awaitClaims(t, c, name, 1, 1)
		next.Send("LOCK.ACQUIRE", name, "next", "1", "WAIT", foreverMillis)
		awaitClaims(t, c, name, 1, 2)

		// It hangs up only its own half, and so can still see whether it was told.
		holder.Send("LOCK.RELEASE", name, "holder")
		time.Sleep(time.Duration(round*round) * 10 * time.Microsecond)
		_ = waiter.(*net.TCPConn).CloseWrite()
		holder.Receive()
		if told, _ := io.ReadAll(waiter); bytes.HasPrefix(told, []byte(":")) {
			want(t, holder.Do("LOCK.RELEASE", name, "waiter"), "(integer) 1")
		}
		want(t, string(next.Receive().Type), ":")
	}
}

func TestTheWaitersOfADeadNodeHoldUpTheOthersByOneLease(t *testing.T) {
	t.Parallel()
	const waiters = 100
	cluster := harness.Start(t, 3)
	doomed, survivor := cluster.Followers()[0], cluster.Leader()
	c, conn := dial(t, survivor.Addr), survivor.Dial(t)
	conn.Do("LOCK.ACQUIRE", "job", "holder", foreverMillis)
	for i := range waiters {
		doomed.Dial(t).Send("LOCK.ACQUIRE", "job", fmt.Sprint("dead", i), "3000", "WAIT", foreverMillis)
	}
	awaitClaims(t, c, "job", 1, waiters)
	last := queue(t, c, "job")
	before := awaitClaims(t, c, "job", 1, waiters+1).Holders[0].Token

	doomed.Kill()
	conn.Do("LOCK.RELEASE", "job", "holder")
	// Each grant takes the next token, so they count the leases. A failover, which
	// a loaded machine can cause, starts the 2 s again.
	term := survivor.InfoInt("raft_term")
	wasted := receive(t, "the live waiter's turn", last).Token() - before - 1
	if allowed := 1 + survivor.InfoInt("raft_term") - term; wasted > allowed {
		t.Fatalf("%d dead waiters were granted the lock", wasted)
	}
}

func TestAnAcquireRetriedOnAnotherNodeIsOneHold(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	first, second := cluster.Nodes[0], cluster.Nodes[1]
	acquire := []string{"LOCK.ACQUIRE", "job", "me", foreverMillis, "HOLD", "h"}
	first.Dial(t).Send(acquire...)
	c := dial(t, second.Addr)
	token := awaitClaims(t, c, "job", 1, 0).Holders[0].Token
	first.Kill()

	want(t, token, second.Do(acquire...).Text)
	want(t, second.Do("LOCK.RELEASE", "job", "me", "HOLD", "h"), "(integer) 1")
	want(t, second.Do("LOCK.INFO", "job"), "(nil)")
}

func TestARenewalThatRacesAReleaseBringsNothingBack(t *testing.T) {
	t.Parallel()
	name, conns := t.Name(), []*realredis.Conn{shared.Dial(t), shared.Dial(t)}
	for round := range 30 {
		renewer, releaser := conns[round%2], conns[1-round%2]
		token := releaser.Do("LOCK.ACQUIRE", name, "me", foreverMillis).Text
		var both sync.WaitGroup
		both.Go(func() { renewer.Send("LOCK.RENEW", name, "me", foreverMillis) })
		both.Go(func() { releaser.Send("LOCK.RELEASE", name, "me") })
		both.Wait()
		if renewed := renewer.Receive(); !renewed.Null {
			want(t, renewed.Text, token)
		}
		want(t, releaser.Receive(), "(integer) 1")
		want(t, releaser.Do("LOCK.INFO", name), "(nil)")
	}
}

func TestLongAMillionNamesUsedOnceLeaveNoMemory(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const names, perCall, perPipeline = 1_000_000, 100, 100
	// The heap also has the log's cache in it. A lock that stayed would take ten times this.
	const slack = names * 32
	node := harness.Start(t, 1).Nodes[0]
	conn, before := node.Client(t), node.InfoInt("used_memory")
	for used := 0; used < names; {
		if _, err := conn.Pipelined(t.Context(), func(p redis.Pipeliner) error {
			for range perPipeline {
				args := []any{"LOCK.ACQUIREALL", perCall}
				for range perCall {
					args, used = append(args, fmt.Sprint("name:", used)), used+1
				}
				p.Do(t.Context(), append(args, "owner", 1)...)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	harness.Eventually(t, "the memory to return", func() error {
		if held, grown := node.InfoInt("locks_held"), node.InfoInt("used_memory")-before; held > 0 || grown > slack {
			return fmt.Errorf("%d locks are held, and %d more bytes used", held, grown)
		}
		return nil
	})
	t.Logf("used_memory went from %d to %d", before, node.InfoInt("used_memory"))
}
