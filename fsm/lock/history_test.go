package lock_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func cycles(c *fsmtest.Cluster, count int, note string) {
	c.Do("EVAL", `for i = 1, ARGV[1] do
		redis.call('LOCK.ACQUIRE', 'job', i, 1000, 'NOTE', ARGV[2]) redis.call('LOCK.RELEASE', 'job', i)
	end`, "0", fmt.Sprint(count), note)
}

func TestTheHistoryHasExactlyTheLatestRecords(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Do("CONFIG", "SET", "lock-history-length", "3001")
	for range 4 {
		frozen := c.Machine().Snapshot()
		digest := frozen.Digest()
		cycles(c, 2000, "")
		if c.Check(); frozen.Digest() != digest {
			t.Fatal("a snapshot has changed")
		}
	}
	records := slices.Collect(c.Machine().State().LockHistory())
	if len(records) != 3001 {
		t.Fatalf("there are %d records", len(records))
	}
	for i, r := range records {
		if r.Owner != fmt.Sprint(2000-i/2) || (r.Kind == lock.Granted) != (i%2 == 1) {
			t.Fatalf("record %d is %+v", i, r)
		}
	}
}

func TestTheHistoryKeepsToItsShareOfMemory(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Append(fsm.MemoryLimits{{Node: "n1", Bytes: limits.LeastMemory}})
	for range 4 {
		cycles(c, 500, strings.Repeat("n", 1000))
		c.Check()
	}
	if got, fit := len(slices.Collect(c.Machine().State().LockHistory())), int(limits.LeastMemory.LockHistory()/1000); got > fit || got < fit*9/10 {
		t.Errorf("there are %d records, where about %d fit", got, fit)
	}
}

func TestAWaitersOriginOutlastsASnapshot(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Run(fsm.Command{Args: []string{"LOCK.ACQUIRE", "job", "ada", "1000"}, Address: "a:1"})
	c.Run(fsm.Command{Args: []string{"LOCK.ACQUIRE", "job", "bo", "10", "WAIT", "1000"}, Address: "b:2", Ticket: 1})
	c.Check()
	c.Run(fsm.Command{Args: []string{"EVAL", "return redis.call('LOCK.BREAK', 'job')", "0"}, Address: "c:3"})
	c.Sleep(11)
	c.Run(fsm.Command{Args: []string{"LOCK.RELEASE", "job", "bo"}, Address: "b:2"})
	c.Check()
	var got []string
	for r := range c.Machine().State().LockHistory() {
		got = append(got, fmt.Sprint(r.Kind, " ", r.Owner, " ", r.Origin))
	}
	if want := []string{"expired bo { }", "granted bo {default b:2}", "broken ada {default c:3}", "granted ada {default a:1}"}; !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}

func TestNoAttachedKeyWaitsForItsTurnToBeSwept(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Do("EVAL", "for i = 1, 5000 do redis.call('LOCK.ACQUIRE', i, 'me', 10) end", "0")
	token := c.Value("LOCK.ACQUIRE", "last", "me", "20").Text
	c.Do("SET", "k", "v")
	c.Do("LOCK.ATTACH", "last", token, "k")
	c.Check()
	c.Sleep(21)
	if holds, exists := c.Show("LOCK.CHECK", "last", token), c.Show("EXISTS", "k"); holds != integer(0) || exists != integer(0) {
		t.Errorf("LOCK.CHECK gives %s, and then EXISTS %s", holds, exists)
	}
	if c.Check(); c.Machine().State().Locks.Held() == 0 {
		t.Error("the other leases were all swept at once, so this shows nothing")
	}
}
