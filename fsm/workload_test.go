package fsm_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// watchers is how many clients of a node use WATCH. They have its first tickets.
const watchers = 2

// keepReply runs a command and stores its reply, so that a read whose reply depends
// on the replica would split them.
const keepReply = `redis.call('SET', 'replies', redis.sha1hex((redis.call('GET', 'replies') or '') .. cmsgpack.pack(redis.pcall(unpack(ARGV)))))`

var table = fsm.NewTable()

var latest = fsm.Release{Level: level.Latest}

// proposal is an entry, and the steps of the one client that it serves.
type proposal struct {
	stamp    fsm.Stamp
	body     fsm.Body
	steps    []fsm.Step
	protocol resp.Protocol
}

func (p proposal) String() string {
	if len(p.steps) == 0 {
		return fmt.Sprintf("%T%+v", p.body, p.body)
	}
	var text strings.Builder
	for _, step := range p.steps {
		fmt.Fprintf(&text, "\n\tdb %d, ticket %d, cancel %v: %.40q", step.DB, step.Ticket, step.Cancel, step.Args)
	}
	return text.String()
}

// workload plays a leader and the clients of two nodes.
type workload struct {
	random    *rand.Rand
	generator generate.Generator
	now       logical.Time
	serial    uint64 // the last sequence, nonce or ticket
	// cancellable are earlier commands that may have left something waiting.
	cancellable []fsm.Command
}

func newWorkload(random *rand.Rand) *workload {
	generator := generate.Generator{Rows: generate.Rows(table), Founded: fsmtest.Epoch}
	return &workload{random: random, generator: generator.Focus(random), now: 1, serial: watchers}
}

// opening founds the cluster and fills it.
func (w *workload) opening() []proposal {
	const firstIncarnation = 2
	fixture := []fsm.Command{{Args: []string{"CONFIG", "SET", "notify-keyspace-events", "EAn"}}}
	for _, args := range generate.Fixture(w.random) {
		fixture = append(fixture, fsm.Command{Args: args})
	}
	for _, key := range []string{"hash:0", "hash:1", "hash:2"} { // more fields than one entry sweeps fall due together
		args := []string{"HSETEX", key, "PX", strconv.Itoa(1 + w.random.IntN(3000)), "FIELDS", "100"}
		for i := range 100 {
			args = append(args, "m"+strconv.Itoa(i), "1")
		}
		if w.random.IntN(2) == 0 {
			fixture = append(fixture, fsm.Command{Args: args})
		}
	}
	if w.random.IntN(2) == 0 {
		for _, args := range []string{"FEED.CREATE feed VALUES MAXLEN 150", fmt.Sprintf("LOCK.ATTACH a %d string:0 list:0 hash:1", fsmtest.Epoch*1000+1)} {
			fixture = append(fixture, fsm.Command{Args: strings.Fields(args)})
		}
	}
	if w.random.IntN(3) == 0 {
		policy := []string{"allkeys-lru", "allkeys-lfu", "volatile-ttl"}[w.random.IntN(3)]
		fixture = append(fixture, fsm.Command{Args: []string{"CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", fmt.Sprint(1 + w.random.IntN(40_000))}})
	}
	return []proposal{
		w.propose(fsm.Clock{Offset: logical.Offset(fsmtest.Epoch - 1), Verified: true}),
		w.propose(fsm.Hello{Node: "n1", Release: latest}),
		w.propose(fsm.Hello{Node: "n2", Release: latest}),
		w.propose(fsm.Upgrade{Level: level.Latest - level.Level(w.random.IntN(4)/3)}), // or else later on
		w.batch(firstIncarnation, fixture),
	}
}

func (w *workload) next(members []fsm.Member) proposal {
	w.now = w.now.Add(w.pause())
	member := members[w.random.IntN(len(members))]
	switch w.random.IntN(60) {
	case 0:
		return w.propose(fsm.Tick{})
	case 1:
		return w.propose(fsm.Silence{Incarnation: member.Incarnation})
	case 2:
		return w.propose(fsm.Hello{Node: member.Node, Nonce: w.unique(), Release: latest})
	case 3:
		return w.propose(fsm.Upgrade{Level: level.Latest})
	case 4:
		return w.propose(fsm.Clock{Offset: logical.Offset(fsmtest.Epoch) + logical.Offset(w.random.IntN(4000)-2000)})
	case 5, 6:
		return w.propose(w.victims())
	}
	commands := make([]fsm.Command, 1+w.random.IntN(20))
	for i := range commands {
		commands[i] = w.command()
	}
	return w.batch(member.Incarnation, commands)
}

func (w *workload) victims() (victims fsm.Eviction) {
	args, _ := w.generator.WellFormed(w.random, table.Named("exists"))
	for _, key := range args[1:] {
		victims = append(victims, keyspace.Name{Key: key})
	}
	return victims
}

// reads returns steps that need no entry, at a time that no entry has reached.
func (w *workload) reads() proposal {
	p := w.propose(nil)
	p.stamp.Time = w.now.Add(w.pause())
	for range 20 {
		if step, ok := stepOf(w.command()); ok && !step.IsLogged() {
			p.steps = append(p.steps, step)
		}
	}
	return p
}

func (w *workload) pause() int64 { return []int64{0, 0, 0, 1, 1, 4, 30, 700}[w.random.IntN(8)] }

func (w *workload) unique() uint64 {
	w.serial++
	return w.serial
}

func (w *workload) command() fsm.Command {
	c := fsm.Command{Ticket: ticket.Serial(1 + w.random.IntN(watchers)), DB: w.random.IntN(10) / 9}
	switch roll := w.random.IntN(40); {
	case roll == 0 && len(w.cancellable) > 0:
		c = w.cancellable[w.random.IntN(len(w.cancellable))]
		c.Cancel = true
		return c
	case roll <= 2:
		args, _ := w.generator.WellFormed(w.random, table.Named("exists"))
		c.Args = connection.WatchArgs(args[1:]...)
	case roll <= 5:
		var transaction connection.Transaction
		if args, _ := w.generator.WellFormed(w.random, table.Named("lock.watch")); w.random.IntN(8) == 0 {
			transaction.Require([]connection.Guard{{Lock: args[1], Token: args[2]}})
		}
		for range w.random.IntN(6) {
			args := w.generator.Next(w.random)
			if spec, err := table.Lookup(args); err == "" {
				transaction.Add(spec, args)
			}
		}
		c.Args = transaction.Args(w.random.IntN(2))
	case roll <= 8:
		c.Args = append([]string{"EVAL", keepReply, "0"}, w.generator.Next(w.random)...)
	default:
		c.Args, c.Ticket = w.generator.Next(w.random), ticket.Serial(w.unique())
	}
	if step, ok := stepOf(c); ok && step.Spec.Cancel != nil {
		w.cancellable = append(w.cancellable, c)
	}
	return c
}

func (w *workload) batch(incarnation ticket.Incarnation, commands []fsm.Command) proposal {
	batch := &fsm.Batch{ID: fsm.BatchID{Incarnation: incarnation, Sequence: w.unique()}}
	p := w.propose(batch)
	for _, c := range commands {
		if step, ok := stepOf(c); ok {
			if p.steps = append(p.steps, step); step.IsLogged() {
				batch.Commands = append(batch.Commands, c)
			}
		}
	}
	return p
}

func (w *workload) propose(body fsm.Body) proposal {
	stamp := fsm.Stamp{Term: 1, Time: w.now, Seed: w.random.Uint64()}
	return proposal{stamp: stamp, body: body, protocol: resp.RESP2 + resp.Protocol(w.random.IntN(2))}
}

// stepOf reports false for a command that a node would refuse on its face.
func stepOf(c fsm.Command) (fsm.Step, bool) {
	spec, err := table.LookupLogged(c.Args)
	return fsm.Step{Command: c, Spec: spec}, err == ""
}
