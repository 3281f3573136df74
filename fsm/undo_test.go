package fsm_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// runCommands runs the commands in ARGV, each of which follows the count of its arguments.
// The "command" ballast makes the journal large, and stop and refuse run into limits.
const runCommands = `local at = 1
	while ARGV[at] do
		local name, last = ARGV[at + 1], at + ARGV[at]
		if name == 'ballast' then redis.pcall('SETRANGE', 'ballast', 3e5, 'x') redis.call('DEL', 'ballast')
		elseif name == 'stop' then string.rep('x', 2^30)
		elseif name == 'refuse' then redis.call('KEYS', string.rep('x', 2000))
		else redis.pcall(unpack(ARGV, at + 1, last)) end
		at = last + 1
	end`

func evalOf(commands ...[]string) []string {
	args := []string{"EVAL", runCommands, "0"}
	for _, command := range commands {
		args = append(append(args, strconv.Itoa(len(command))), command...)
	}
	return args
}

// twins follow one log, but where the first has a script that does much and is stopped,
// the second has one that is stopped at once.
type twins struct {
	*workload
	t           *testing.T
	first, idle *replica
	index       fsm.Index
}

func (w *twins) apply(forFirst, forIdle proposal) {
	w.index++
	replies := func(r *replica, p proposal) []string {
		return r.answer(p, func(own *fsm.Request) { r.apply(w.index, fsm.Propose(p.body).Stamped(p.stamp), own) })
	}
	got := replies(w.first, forFirst)
	if len(got) < len(forFirst.steps) && w.first.Work() >= command.BatchWork { // the work has ended the batch, and still counts
		forIdle = forIdle.cutTo(len(got))
	}
	if want := replies(w.idle, forIdle); !slices.Equal(got, want) {
		w.t.Fatalf("entry %d: %s\nhas the replies %q\nand not %q", w.index, forFirst, got, want)
	}
	if !slices.Equal(w.first.events, w.idle.events) {
		w.t.Fatalf("entry %d: %s\nhas the events %q\nand not %q", w.index, forFirst, w.first.events, w.idle.events)
	}
}

// cutTo returns a batch with only its first steps.
func (p proposal) cutTo(steps int) proposal {
	batch := *p.body.(*fsm.Batch)
	p.steps, p.body = p.steps[:steps], &batch
	batch.Commands = batch.Commands[:command.CountTrue(p.steps, func(s fsm.Step) bool { return s.IsLogged() })]
	return p
}

func (w *twins) commands() (commands [][]string) {
	for range 1 + w.random.IntN(40) {
		commands = append(commands, w.generator.Next(w.random))
	}
	if w.random.IntN(3) == 0 {
		commands = slices.Insert(commands, w.random.IntN(len(commands)), []string{"ballast"})
	}
	return commands
}

func (w *twins) stopAScript() {
	commands, end := w.commands(), []string{[]string{"stop", "refuse"}[w.random.IntN(2)]}
	if w.random.IntN(2) == 0 { // so that the script finds its objects in no snapshot, and edits them in place
		p := w.batch(w.first.Members()[0].Incarnation, []fsm.Command{{Args: evalOf(commands...)}})
		w.apply(p, p)
	}
	before, after, inTransaction := w.command(), w.command(), w.random.IntN(4) == 0
	around := func(args []string) []fsm.Command {
		if inTransaction {
			var transaction connection.Transaction
			transaction.Add(table.Named("eval"), args)
			args = transaction.Args(0)
		}
		return []fsm.Command{before, {Args: args}, after}
	}
	incarnation := w.first.Members()[0].Incarnation
	busy, idle := w.batch(incarnation, around(evalOf(append(commands, end)...))), w.batch(incarnation, around(evalOf(end)))
	idle.stamp, idle.protocol, idle.body.(*fsm.Batch).ID = busy.stamp, busy.protocol, busy.body.(*fsm.Batch).ID
	w.apply(busy, idle)
}

func TestAStoppedScriptIsAsIfItHadNotRun(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &twins{workload: newWorkload(rand.New(rand.NewPCG(seed, 0))), t: t, first: newReplica(t), idle: newReplica(t)}
			for _, p := range append(w.opening(), w.propose(fsm.Upgrade{Level: level.Latest})) {
				w.apply(p, p)
			}
			for range 3 {
				frozen := w.first.Snapshot()
				digest := frozen.Digest()
				for range 6 {
					p := w.next(w.first.Members())
					w.apply(p, p)
					w.stopAScript()
				}
				if frozen.Digest() != digest {
					t.Fatalf("a snapshot has changed by entry %d", w.index)
				}
				if w.first.digest() != w.idle.digest() {
					t.Fatalf("the states differ after entry %d", w.index)
				}
			}
		})
	}
}

// A guard ends the lock's other grants if they are over, and the sweep has not got to them.
func TestWhatIsUndoneLeavesTheHistoryWhatItsGuardDid(t *testing.T) {
	for name, guarded := range map[string]func(token string) []string{
		"script": func(token string) []string {
			return []string{"LOCK.GUARD", "shared", token, "EVAL", `redis.call('SET', 'k', 'v') while true do end`, "0"}
		},
		"transaction": func(token string) []string {
			var transaction connection.Transaction
			transaction.Require([]connection.Guard{{Lock: "shared", Token: token}})
			for _, args := range [][]string{{"SET", "k", "v"}, {"SETRANGE", "large", "60000000", "x"}} {
				transaction.Add(fsm.TableAt(level.Latest).Named(args[0]), args)
			}
			return transaction.Args(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := fsmtest.New(t, fsm.NoObserver{})
			c.Do("EVAL", `for i = 1, 1500 do redis.call('LOCK.ACQUIRE', 'other' .. i, 'ann', 100) end`, "0")
			c.Do("LOCK.ACQUIRE", "shared", "brief", "200", "SHARED")
			token := c.Value("LOCK.ACQUIRE", "shared", "lasting", "100000", "SHARED").Text
			c.Do("CONFIG", "SET", "script-budget", "1")
			c.Append(fsm.MemoryLimits{{Node: "n1", Bytes: 64 << 20}})
			c.Sleep(300)
			if got := c.Show(guarded(token)...); !strings.HasPrefix(got, "(error)") || strings.Contains(got, "FENCED") {
				t.Fatalf("the reply is %s, and not that of a limit", got)
			}
			c.Append(fsm.Tick{})
			expectReplies(t, c, "EXISTS k", "(integer) 0")
			if got := c.Show("LOCK.HISTORY", "MATCH", "shared", "COUNT", "1"); !strings.Contains(got, `"expired"`) {
				t.Errorf("the last record is %s", got)
			}
			c.Check()
		})
	}
}
