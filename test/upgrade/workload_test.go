package upgrade

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// These are how long a reply is waited for that may never come.
const mayBlock, mayBeSilent = 10 * time.Millisecond, time.Second

// workload is made from this checkout's tables of commands and settings, so whatever is
// added to them is tried at level 1 with no change here.
type workload struct {
	t         *testing.T
	random    *rand.Rand
	generator generate.Generator
	rows      []*command.Spec
	// settings has pairs of a name and its default.
	settings []resp.Value
	// isPlanted means that the node lacks a gate, and may answer otherwise than the release.
	isPlanted bool
}

// trial sends some commands through a node. The replicas are compared after each trial,
// since the next may wipe out a difference.
type trial struct {
	name string
	run  func(via *harness.Node)
}

func newWorkload(t *testing.T, seed uint64) *workload {
	// Operators' commands of the server's own would stop nodes, or close connections.
	rows := slices.DeleteFunc(server.Table().Rows(), func(row *command.Spec) bool { return row.Run == nil && row.Has(command.Admin) })
	return &workload{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), rows: rows,
		generator: generate.Generator{Rows: generate.Rows(server.Table()), Founded: logical.Unix(time.Now().UnixMilli())},
		settings:  fsmtest.New(t, fsm.NoObserver{}).Value("CONFIG", "GET", "*").Items,
	}
}

func (w *workload) trials() []trial {
	trials := slices.Concat(w.scriptTrials(), w.argumentTrials(), w.rightsTrials(), w.settingTrials())
	for _, row := range w.rows {
		trials = append(trials, trial{row.Title(), func(via *harness.Node) { w.tryRow(via, row) }})
	}
	w.random.Shuffle(len(trials), func(i, j int) { trials[i], trials[j] = trials[j], trials[i] })
	return trials
}

// run returns at the first error of check, which follows each trial.
func (w *workload) run(trials []trial, via *harness.Node, check func() error) error {
	const trialsAFixture = 10
	for i, trial := range trials {
		if i%trialsAFixture == 0 {
			w.fill(via)
		}
		trial.run(via)
		if err := check(); err != nil {
			return fmt.Errorf("after %s: %w", trial.name, err)
		}
	}
	return nil
}

func (w *workload) fill(via *harness.Node) {
	w.send(via, append([][]string{
		split("CONFIG SET maxmemory 0"), split("FLUSHALL"),
		split("ACL SETUSER reader on nopass +@all %R~* ~seen ~nothing"), split("ACL SETUSER writer on nopass +@all %W~* ~seen"),
	}, generate.Fixture(w.random)...)...)
}

// send returns the last reply.
func (w *workload) send(via *harness.Node, commands ...[]string) resp.Value {
	w.t.Helper()
	replies := exchange(w.t, via, harness.Patience, commands...)
	if len(replies) < len(commands) {
		w.t.Fatalf("%s did not answer %.60q", via.ID, commands[len(replies)])
	}
	return replies[len(replies)-1]
}

// keep runs a script that stores what it has seen. If that failed, it would compare nothing.
func (w *workload) keep(via *harness.Node, user, script string, args ...string) {
	w.t.Helper()
	reply := w.send(via, []string{"AUTH", user, "any"}, append([]string{"EVAL", script, "0"}, args...))
	// Now and then a generated SORT stores so much that the next one spends a script's whole budget.
	isSort := slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.ToUpper(arg), "SORT") })
	isTooCostly := isSort && strings.Contains(reply.Text, "million instructions")
	if reply.Type == '-' && !isTooCostly && !w.isPlanted {
		w.t.Fatalf("the script for %.60q failed: %s", args, reply.Text)
	}
}

func (w *workload) tryRow(via *harness.Node, row *command.Spec) {
	next := func() []string { return w.generator.For(w.random, row) }
	switch {
	case row.Run == nil: // the server's own, which may log something on its client's behalf
		// The last command waits for the others, unless they have closed or silenced the connection.
		exchange(w.t, via, mayBeSilent, next(), split("MULTI"), split("INCR counter"), split("EXEC"))
		w.keep(via, "default", keepReply, append([]string{"2"}, next()...)...)
		return
	case row.Has(command.Blocking):
		exchange(w.t, via, mayBlock, next(), next(), next())
	default:
		w.send(via, next(), next(), next())
	}
	w.send(via, split("WATCH string:0"), split("MULTI"), next(), split("EXEC"), split("MULTI"), next(), split("INCR counter"), split("EXEC"))

	token := w.send(via, split("LOCK.ACQUIRE guard owner 100000")).Text
	w.send(via, append([]string{"LOCK.GUARD", "guard", token}, next()...))
	w.keep(via, "default", keepReply, append([]string{"2", "LOCK.GUARD", "guard", token}, next()...)...)
	for i, user := range []string{"default", "default", "reader", "writer"} {
		w.keep(via, user, keepReply, append([]string{strconv.Itoa(2 + i%2)}, next()...)...)
	}

	w.tryOptions(via, row)

	w.send(via, split("CONFIG SET maxmemory 1"))
	w.keep(via, "default", keepReply, append([]string{"2"}, next()...)...)
	w.send(via, split("CONFIG SET maxmemory 0"))
	if !row.Has(command.NoScript) {
		args, _ := w.generator.WellFormed(w.random, row)
		w.send(via, append([]string{"EVAL", untilStopped("redis.pcall(unpack(ARGV))"), "0"}, args...))
	}
}

var keyword = regexp.MustCompile(`\b[A-Z][A-Z_-]*\b`)

// tryOptions leaves none of a row's keywords to chance. Each is tried a few times, since
// a wrong value before it may end the command.
func (w *workload) tryOptions(via *harness.Node, row *command.Spec) {
	var commands [][]string
	for _, option := range slices.Compact(slices.Sorted(slices.Values(keyword.FindAllString(row.Syntax, -1)))) {
		for draws, found := 0, 0; found < 3; draws++ {
			if draws == 10_000 {
				w.t.Fatalf("%s is never generated with %s", row.Title(), option)
			}
			args, _ := w.generator.WellFormed(w.random, row)
			if !slices.Contains(args[1:], option) {
				continue
			}
			if found++; !row.Has(command.NoScript) {
				args = append([]string{"EVAL", keepReply, "0", "2"}, args...)
			}
			commands = append(commands, args)
		}
	}
	w.send(via, append(commands, split("PING"))...)
}

func (w *workload) scriptTrials() []trial {
	trials := []trial{
		{"a walk of a script's globals", func(via *harness.Node) { w.keep(via, "default", keepSandbox) }},
		{"a walk of a function's globals", func(via *harness.Node) {
			library := "#!lua name=walk\nredis.register_function('walk', function() " + keepSandbox + " end)"
			if reply := w.send(via, split("CONFIG SET maxmemory 0"), []string{"FUNCTION", "LOAD", "REPLACE", library}, split("FCALL walk 0")); reply.Type == '-' && !w.isPlanted {
				w.t.Errorf("the function failed: %s", reply.Text)
			}
		}},
		{"a pipeline of slow scripts", func(via *harness.Node) {
			w.send(via, slices.Repeat([][]string{{"EVAL", "for i = 1, 4000000 do end return redis.call('INCR', 'turns')", "0"}}, 4)...)
		}},
		{"calls of Lua's libraries", func(via *harness.Node) { w.keep(via, "default", keepLibraryResults) }},
	}
	scripts := slices.Clone(pastOtherLimits)
	for _, work := range luaWork {
		scripts = append(scripts, untilStopped(work))
	}
	for _, script := range scripts {
		trials = append(trials, trial{script, func(via *harness.Node) {
			reply := w.send(via, split("CONFIG SET maxmemory 0"), split("DEL turns"), []string{"EVAL", script, "0"})
			if turns, _ := strconv.Atoi(w.send(via, split("GET turns")).Text); (reply.Type != '-' || turns < 10) && !w.isPlanted {
				w.t.Errorf("a script that should be stopped halfway gave %s after %d turns: %s", reply, turns, script)
			}
		}})
	}
	return trials
}

// rightsTrials give a user one category of commands, and then each command by its name.
func (w *workload) rightsTrials() (trials []trial) {
	var requests, byName []string
	for _, row := range w.rows {
		args := strings.Fields(row.Title())
		for len(args) < max(row.Arity, -row.Arity) {
			args = append(args, "1")
		}
		encoded, _ := json.Marshal(args)
		requests, byName = append(requests, string(encoded)), append(byName, "+"+row.Name)
	}
	rules := [][]string{byName}
	for _, category := range command.AllCategories.Names() {
		rules = append(rules, []string{"+@" + category})
	}
	for _, given := range rules {
		trials = append(trials, trial{"the rule " + given[0], func(via *harness.Node) {
			commands := [][]string{split("ACL SETUSER picky reset on nopass ~* &* +eval +del +select +get +set")}
			for _, rule := range given {
				commands = append(commands, []string{"ACL", "SETUSER", "picky", rule})
			}
			w.send(via, commands...)
			w.keep(via, "picky", keepRights, requests...)
		}})
	}
	return trials
}

// settingTrials try a value of each form on every setting. None of those that level 1
// accepts is in the way of later trials.
func (w *workload) settingTrials() (trials []trial) {
	for _, value := range []string{"text", "allkeys-lru", "yes", "50%", "-1", "2mb", "100000000", "the default"} {
		trials = append(trials, trial{"CONFIG SET to " + value, func(via *harness.Node) {
			var commands [][]string
			for pair := range slices.Chunk(w.settings, 2) {
				commands = append(commands, []string{"CONFIG", "SET", pair[0].Text, strings.Replace(value, "the default", pair[1].Text, 1)})
			}
			w.send(via, commands...)
		}})
	}
	return trials
}
