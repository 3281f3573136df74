package fsm_test

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// backlog is a machine that is behind its log, and a forecast that is shown the rest.
type backlog struct {
	machine  *fsm.Machine
	forecast *fsm.Forecast
	id       fsm.BatchID
	index    fsm.Index
	term     fsm.Term
	now      logical.Time
}

// newBacklog begins with alice holding the locks a and b for a second.
func newBacklog(t *testing.T) *backlog {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Ticket = 1
	c.Do("LOCK.ACQUIRE", "a", "alice", "1000")
	c.Ticket = 2
	c.Do("LOCK.ACQUIRE", "b", "alice", "1000")
	return backlogOf(c)
}

func backlogOf(c *fsmtest.Cluster) *backlog {
	m := c.Machine()
	return &backlog{
		machine: m, forecast: fsm.NewForecast(m.Outlook()), index: m.Progress().Index, term: 1, now: m.Progress().Time,
		id: fsm.BatchID{Incarnation: c.Incarnation(), Sequence: 100},
	}
}

func (b *backlog) show(body fsm.Body, claim fsm.Claim) fsm.Entry {
	b.index++
	entry := fsm.Entry{Stamp: fsm.Stamp{Term: b.term, Time: b.now}, Body: body}
	b.forecast.Show(b.index, b.term, entry, claim)
	return entry
}

func (b *backlog) batch(ofRenewals bool, c fsm.Command) *fsm.Batch {
	b.id.Sequence++
	b.id.OfRenewals = ofRenewals
	return &fsm.Batch{ID: b.id, Commands: []fsm.Command{c}}
}

// log shows the forecast an entry, and then applies it.
func (b *backlog) log(body fsm.Body) { b.machine.Apply(b.index+1, b.term, b.show(body, nil), nil) }

func (b *backlog) do(args ...string) { b.log(b.batch(false, fsm.Command{Args: args})) }

// renew returns the reply that the forecast gives, if it is sure, and the one that the machine gives.
func (b *backlog) renew(name, owner, ttl string) (early, applied string) {
	return b.renewAs(fsm.Command{Args: []string{"LOCK.RENEW", name, owner, ttl}})
}

func (b *backlog) renewAs(c fsm.Command) (early, applied string) {
	request := func() *fsm.Request {
		return &fsm.Request{Steps: []fsm.Step{{Command: c, Spec: fsm.TableAt(level.Latest).Named("lock.renew")}}, Reply: resp.NewWriter(resp.RESP2)}
	}
	first, second := request(), request()
	entry := b.show(b.batch(true, c), func(_ fsm.BatchID, isSure func(*fsm.Request) bool) iter.Seq[*fsm.Request] {
		if !isSure(first) {
			return nil
		}
		return slices.Values([]*fsm.Request{first})
	})
	b.machine.Apply(b.index, b.term, entry, slices.Values([]*fsm.Request{second}))
	return string(first.Reply.Bytes()), string(second.Reply.Bytes())
}

func transactionOf(lines ...string) []string {
	var commands [][]string
	for _, line := range lines {
		commands = append(commands, strings.Fields(line))
	}
	return transactionWith(commands...)
}

func transactionWith(commands ...[]string) []string {
	var transaction connection.Transaction
	for _, args := range commands {
		spec, _ := fsm.TableAt(level.Latest).Lookup(args)
		transaction.Add(spec, args)
	}
	return transaction.Args(0)
}

func TestWhichRenewalsAForecastIsSureOf(t *testing.T) {
	script := func(b *backlog) { b.do("EVAL", "return 1", "1", "a") }
	fence := func(grants ...lock.GrantID) func(*backlog) {
		return func(b *backlog) {
			script(b)
			b.log(fsm.NewFence(b.index, 1, grants))
		}
	}
	cancel := func(serial ticket.Serial) func(*backlog) {
		return func(b *backlog) {
			b.log(b.batch(false, fsm.Command{Args: []string{"LOCK.ACQUIRE", "a", "alice", "1000"}, Ticket: serial, Cancel: true}))
		}
	}
	for name, test := range map[string]struct {
		before func(*backlog)
		sureOf string
	}{
		"data":                    {func(b *backlog) { b.do("SET", "a", "1") }, "ab"},
		"a script":                {script, "ab"},
		"a transaction":           {func(b *backlog) { b.do(transactionOf("SET a 1", "EVAL return 0")...) }, "ab"},
		"another's acquire":       {func(b *backlog) { b.do("LOCK.ACQUIRE", "a", "bob", "5", "WAIT", "5") }, "ab"},
		"a release":               {func(b *backlog) { b.do("lock.Release", "a", "alice") }, "b"},
		"a later release":         {func(b *backlog) { b.do("LOCK.RELEASE", "a", "alice", "AFTER", "1") }, "b"},
		"another's release":       {func(b *backlog) { b.do("LOCK.RELEASE", "a", "bob") }, "ab"},
		"a break":                 {func(b *backlog) { b.do("LOCK.BREAK", "b") }, "a"},
		"a guarded release":       {func(b *backlog) { b.do("LOCK.GUARD", "b", "1", "LOCK.RELEASE", "a", "alice") }, "b"},
		"a queued release":        {func(b *backlog) { b.do(transactionOf("SET k 1", "LOCK.GUARD b 1 LOCK.RELEASE a alice")...) }, "b"},
		"a fence":                 {fence(lock.GrantID{Name: "a", Owner: "alice"}, lock.GrantID{Name: "b", Owner: "bob"}), "b"},
		"a fence for a break":     {fence(lock.GrantID{Name: "a"}), "b"},
		"a fence for many":        {fence(slices.Repeat([]lock.GrantID{{Name: "c"}}, 1000)...), ""},
		"a fence of what has run": {func(b *backlog) { b.log(fsm.NewFence(b.index, 1, nil)) }, "ab"},
		"a new term":              {func(b *backlog) { b.do("SET", "k", "1"); b.term++ }, "ab"},
		"a change of users":       {func(b *backlog) { b.do("ACL", "SETUSER", "default", "-lock.renew") }, ""},
		"the lease's last moment": {func(b *backlog) { b.now += 1000 }, "ab"},
		"the lease's end":         {func(b *backlog) { b.now += 1001 }, ""},
		"a restart of the node":   {func(b *backlog) { b.log(fsm.Hello{Node: "n1", Nonce: 2}) }, ""},
		"a withdrawn acquire":     {cancel(1), "b"},
		"a withdrawn repeat":      {cancel(3), "ab"},
		"renewals that outlast the lease": {func(b *backlog) {
			for range 10 {
				b.now += 900
				b.renew("a", "alice", "1000")
			}
		}, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBacklog(t)
			test.before(b)
			for _, name := range []string{"a", "b", "a"} {
				early, applied := b.renew(name, "alice", "1000")
				if isSure := early != ""; isSure != strings.Contains(test.sureOf, name) || (isSure && early != applied) {
					t.Errorf("for %s the forecast gives %q, and the machine %q", name, early, applied)
				}
			}
		})
	}
}

func TestAForecastGivesOnlyWhatTheMachineWill(t *testing.T) {
	answered := 0
	for seed := range uint64(300) {
		b, random := newBacklog(t), rand.New(rand.NewPCG(seed, 0))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		for range 60 {
			name, owner, millis := pick("a", "b"), pick("alice", "alice", "bob"), strconv.Itoa(random.IntN(1500))
			b.now += logical.Time(random.IntN(200))
			switch random.IntN(12) {
			case 0:
				b.do("LOCK.ACQUIRE", name, owner, millis, "WAIT", millis)
			case 1:
				b.do("LOCK.RELEASE", name, owner, "AFTER", pick("0", millis))
			case 2:
				b.forecast = fsm.NewForecast(b.machine.Outlook())
			case 3:
				b.id.Sequence-- // a repeat
				fallthrough
			default:
				early, applied := b.renew(name, owner, millis)
				if early != "" && early != applied {
					t.Fatalf("seed %d: the forecast gives %q, and the machine %q", seed, early, applied)
				}
				answered += min(len(early), 1)
			}
		}
	}
	if answered < 1000 {
		t.Errorf("only %d renewals were answered", answered)
	}
}

// fences notes what scripts wait for, among the events.
type fences struct {
	fsm.NoObserver
	seen []string
}

func (f *fences) AwaitFence(grants []lock.GrantID) { f.seen = append(f.seen, fmt.Sprint(grants)) }

func (f *fences) Publish(channel, _ string) int {
	f.seen = append(f.seen, channel)
	return 0
}

func TestAScriptThatEndsAGrantWaitsForAFenceBeforeItsEvents(t *testing.T) {
	for script, want := range map[string][]string{
		"redis.call('LOCK.RENEW', 'a', 'alice', 5) redis.call('LOCK.RELEASE', 'a', 'bob')":                   nil,
		"redis.call('LOCK.RELEASE', 'a', 'alice') while true do end":                                         nil,
		"redis.call('LOCK.RELEASE', 'a', 'alice', 'AFTER', 5)":                                               {"[{a alice}]"},
		"redis.call('LOCK.RELEASE', 'a', 'alice') error('late')":                                             {"[{a alice}]", "__lock__:a"},
		"redis.call('LOCK.BREAK', 'b') redis.call('LOCK.GUARD', 'a', ARGV[1], 'LOCK.RELEASE', 'a', 'alice')": {"[{b } {a alice}]", "__lock__:b", "__lock__:a"},
	} {
		var observer fences
		c := fsmtest.New(t, &observer)
		c.Do("CONFIG", "SET", "script-budget", "1")
		token := c.Value("LOCK.ACQUIRE", "a", "alice", "1000").Text
		c.Do("LOCK.ACQUIRE", "b", "alice", "1000")
		observer.seen = nil
		c.Do("EVAL", script, "0", token)
		if !slices.Equal(observer.seen, want) {
			t.Errorf("%s: got %q, want %q", script, observer.seen, want)
		}
	}
}
