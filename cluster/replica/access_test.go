package replica

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// KeyChanged makes a write of the key "slow" take an hour.
func (*node) KeyChanged(_ int, key string, _ keyspace.Event) {
	if key == "slow" {
		time.Sleep(time.Hour)
	}
}

func (*node) Publish(string, string) int { return 0 }
func (*node) FieldsExpired(int)          {}
func (*node) DatabaseReplaced(int)       {}

func foundedReplica(t *testing.T) (_ *Replica, write func(commands ...string)) {
	r, _ := newReplica()
	apply(t, r, fsm.Hello{Node: "a", Release: fsm.Release{Level: level.Latest}})
	id := fsm.BatchID{Incarnation: 1}
	return r, func(commands ...string) {
		id.Sequence++
		batch := &fsm.Batch{ID: id}
		for _, line := range commands {
			batch.Commands = append(batch.Commands, fsm.Command{Args: strings.Fields(line)})
		}
		apply(t, r, batch)
	}
}

// slowParts makes each command of a transaction take a second.
type slowParts struct{}

func (slowParts) Track(*command.Call) { time.Sleep(time.Second) }
func (slowParts) SetWriting(bool)     {}

func readTogether(lines ...string) *fsm.Request {
	table := fsm.TableAt(level.Latest)
	var transaction connection.Transaction
	for _, line := range lines {
		spec, _ := table.Lookup(strings.Fields(line))
		transaction.Add(spec, strings.Fields(line))
	}
	args := transaction.Args(0)
	return &fsm.Request{Steps: []fsm.Step{{Command: fsm.Command{Args: args}, Spec: table.Named(args[0])}}, Reply: resp.NewWriter(resp.RESP2)}
}

func read(t *testing.T, r *Replica, request *fsm.Request) string {
	if _, err := r.Read(time.Second, request, 0, math.MaxInt32); err != nil {
		t.Error(err)
	}
	return string(request.Reply.Bytes())
}

func TestALongReadSeesOneMomentAndHoldsUpNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, write := foundedReplica(t)
		write("SET s 1 EX 1000", "RPUSH l a", "SETBIT b 0 1", "ZADD z 1 a", "LOCK.ACQUIRE lock alice 100000")
		reads := []string{"PING", "GET s", "LRANGE l 0 -1", "DBSIZE", "BITCOUNT b", "ZRANGE z 0 -1", "LOCK.INFO lock", "KEYS *"}
		before, slow := read(t, r, readTogether(reads...)), readTogether(reads...)
		slow.Tracker = slowParts{}
		during := make(chan string)
		go func() { during <- read(t, r, slow) }()
		synctest.Wait()

		began := time.Now()
		write("SET s 2", "RPUSH l b", "SETBIT b 1 1", "ZADD z 2 b", "LOCK.RELEASE lock alice", "SET other 1 EX 5")
		write("DEL s")
		if took := time.Since(began); took != readPatience {
			t.Errorf("two entries took %v", took)
		}
		if read(t, r, readTogether(reads...)) == before {
			t.Error("a new read does not see the writes")
		}
		if got := <-during; got != before || !slow.IsOutdated {
			t.Errorf("the long read gives %q, want %q. It is outdated: %v", got, before, slow.IsOutdated)
		}
	})
}

func TestAReadGivesUpBehindASlowWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, write := foundedReplica(t)
		go write("SET slow 1")
		synctest.Wait()
		if _, err := r.Read(time.Second, readTogether("GET slow"), 0, 1); !errors.Is(err, peer.ErrTryAgain) {
			t.Errorf("got %v", err)
		}
		patient := readTogether("GET slow")
		if _, err := r.Read(2*time.Hour, patient, 0, 1); err != nil || !strings.Contains(string(patient.Reply.Bytes()), "1\r\n1") || patient.IsOutdated {
			t.Errorf("got %q and %v", patient.Reply.Bytes(), err)
		}
	})
}

func TestAnInspectorCanGiveUpOnASlowWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, write := foundedReplica(t)
		var writing sync.WaitGroup
		writing.Go(func() { write("SET slow v") })
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if r.InspectUntil(ctx, func(*fsm.Machine, logical.Time) { t.Error("it was let in") }) {
			t.Error("it reports that it has looked")
		}
		writing.Wait()
		write("SET next v") // which would wait for an inspector that was still counted
	})
}
