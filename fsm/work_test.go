package fsm_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/resp"
)

var heavyScript = []string{"EVAL", "for i = 1, 4000000 do end", "0"}

func requestOf(reply *resp.Writer, commands ...[]string) *fsm.Request {
	request := &fsm.Request{Reply: reply}
	for _, args := range commands {
		spec, _ := fsm.TableAt(level.Latest).LookupLogged(args)
		request.Steps = append(request.Steps, fsm.Step{Command: fsm.Command{Args: args}, Spec: spec})
	}
	return request
}

func applyRequests(c *fsmtest.Cluster, requests ...*fsm.Request) {
	batch := &fsm.Batch{ID: fsm.BatchID{Incarnation: c.Incarnation(), Sequence: c.Machine().Members()[0].Sequence + 1}}
	for _, request := range requests {
		for _, step := range request.Steps {
			batch.Commands = append(batch.Commands, step.Command)
		}
	}
	c.Append(batch, requests...)
}

func TestABatchEndsWithTheCommandThatUsesUpItsWork(t *testing.T) {
	incr := []string{"INCR", "n"}
	for l, want := range map[level.Level][]int{1: {1, 3, 1}, 2: {1, 2, 0}} {
		c := fsmtest.NewAt(t, fsm.NoObserver{}, l)
		requests := []*fsm.Request{requestOf(nil, incr), requestOf(nil, incr, heavyScript, incr), requestOf(nil, incr)}
		applyRequests(c, requests...)
		if ran := []int{requests[0].Ran, requests[1].Ran, requests[2].Ran}; !slices.Equal(ran, want) {
			t.Errorf("at level %d the requests ran %v steps, want %v", l, ran, want)
		}
		c.Check()
	}
}

func TestWhatIsSlowCountsAsWork(t *testing.T) {
	zadd, rpush := []string{"ZADD", "z"}, []string{"RPUSH", "l"}
	for i := range 10_000 {
		zadd, rpush = append(zadd, "1", strconv.Itoa(i)), append(rpush, strconv.Itoa(i))
	}
	c := fsmtest.New(t, fsm.NoObserver{})
	for _, line := range []string{"ZUNIONSTORE z 1 z", "ZRANGESTORE z z 0 -1", "ZREMRANGEBYRANK z 0 -2", "SORT l STORE l", "LREM l 0 none", "COPY l other"} {
		for _, args := range [][]string{strings.Fields(line), transactionOf(line)} {
			request := requestOf(nil, args)
			applyRequests(c, requestOf(nil, []string{"FLUSHALL"}, zadd, rpush))
			if applyRequests(c, request); request.Work < 20_000 {
				t.Errorf("%q counts as %d steps", args, request.Work)
			}
		}
	}
}

// Replicas that counted differently would end a batch at different commands.
func TestWorkIsTheSameWhetherOrNotAReplicaAnswers(t *testing.T) {
	table := fsm.TableAt(level.Latest)
	generator, random := generate.Generator{Rows: generate.Rows(table), Founded: fsmtest.Epoch}, rand.New(rand.NewPCG(1, 0))
	answering, silent := fsmtest.New(t, fsm.NoObserver{}), fsmtest.New(t, fsm.NoObserver{})
	compare := func(args []string) {
		with, without := requestOf(resp.NewWriter(resp.RESP3), args), requestOf(nil, args)
		applyRequests(answering, with)
		applyRequests(silent, without)
		if with.Work != without.Work {
			t.Fatalf("%q counts as %d steps with a reply, and %d without", args, with.Work, without.Work)
		}
	}
	for i := range 10_000 {
		if i%100 == 0 {
			for _, args := range slices.Concat([][]string{{"FLUSHALL"}, {"CONFIG", "SET", "maxmemory", "0"}}, generate.Fixture(random)) {
				compare(args)
			}
		}
		args := generator.Next(random)
		spec, err := table.Lookup(args)
		if err != "" {
			continue
		}
		if spec.Has(command.Write) {
			compare(args)
		}
		compare(transactionWith([]string{"INCR", "counter"}, args))
	}
}

type grants struct {
	fsm.NoObserver
	count int
}

func (g *grants) Granted() { g.count++ }

func TestAGrantIsAnnouncedOnlyIfACommandBehindItMayBeSlow(t *testing.T) {
	var observer grants
	c := fsmtest.New(t, &observer)
	acquire := func(name string) []string { return []string{"LOCK.ACQUIRE", name, "alice", "1000"} }
	union := strings.Fields("SUNIONSTORE a b")
	for name, want := range map[string]int{"INCR a": 0, "SUNIONSTORE a b": 1} {
		observer.count = 0
		applyRequests(c, requestOf(nil, union, acquire(name), strings.Fields(name), strings.Fields(name)))
		if observer.count != want {
			t.Errorf("before %s there were %d calls, want %d", name, observer.count, want)
		}
	}
}
