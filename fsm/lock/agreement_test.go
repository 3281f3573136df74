package lock_test

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

var (
	names  = []string{"a", "b", "c"}
	owners = []string{"ada", "bo", "cy", "di", "eve"}
	keys   = []string{"k", "l", "m"}
	holds  = []string{"", "", "", "h"}
	// Each sequence keeps to some modes, or most of its calls would clash.
	modeMixes = [][]string{{""}, {"", "SHARED", "SHARED"}, {"LIMIT 2"}, {"", "SHARED", "LIMIT 1", "LIMIT 2", "LIMIT 2"}}
)

// recorder writes down what a replica reports, as the model does.
type recorder struct {
	fsm.NoObserver
	effects []string
}

func (r *recorder) Publish(channel, message string) int {
	r.effects = append(r.effects, channel+" "+message)
	return 0
}

func (r *recorder) Woken(id ticket.ID, token int64) {
	r.effects = append(r.effects, fmt.Sprintf("call %d gets %d", id.Serial, token))
}

func show(reply string) string {
	value, _ := resp.ReadValue(bufio.NewReader(strings.NewReader(reply)))
	switch {
	case reply == "":
		return replyBlocked
	case value.Type == '-':
		return "(error) " + strings.Fields(value.Text)[0]
	}
	return value.String()
}

// duel gives the same calls, from three nodes, to the state machine and the model.
type duel struct {
	*rapid.T
	cluster  *fsmtest.Cluster
	recorder recorder
	model    model
	modes    []string
	nodes    [3]fsm.BatchID
	asks     []ask
	lent     map[int64]bool
	last     int64 // the highest token before this step
	guarded  int
}

func TestTheLocksAgreeWithTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := &duel{T: t, modes: pick(t, modeMixes), lent: map[int64]bool{}, last: int64(fsmtest.Epoch) * 1000}
		d.cluster = fsmtest.New(t, &d.recorder)
		d.model.tokenFor, d.model.keys = d.lend, map[string]*modelGrant{}
		for node := range d.nodes {
			d.start(node)
		}
		steps := []func(){
			d.acquire, d.acquire, d.acquire, d.acquire, d.acquire, d.release, d.release, d.releaseAfter,
			d.renew, d.breakLock, d.guard, d.check, d.cancel, d.cancel, d.sleep, d.loseNode,
			d.set, d.set, d.del, d.attach, d.attach, d.transact,
		}
		for range 200 {
			pick(t, steps)()
			d.compare()
		}
	})
}

func pick[T any](t *rapid.T, from []T) T {
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "choice")]
}

// lend finds the token that the state machine has just granted.
func (d *duel) lend(owner, name string) int64 {
	for _, effect := range d.recorder.effects {
		f := strings.Fields(effect)
		token, _ := strconv.ParseInt(f[2], 10, 64)
		if f[0] == "__lock__:"+name && f[1] == "granted" && f[3] == owner && !d.lent[token] {
			d.lent[token] = true
			return token
		}
	}
	d.Fatalf("%s should have been granted %s: %q", owner, name, d.recorder.effects)
	return 0
}

func (d *duel) start(node int) {
	progress := d.cluster.Machine().Progress
	d.cluster.Append(fsm.Hello{Node: fmt.Sprint("node", node), Nonce: uint64(progress().Index)})
	d.nodes[node] = fsm.BatchID{Incarnation: ticket.Incarnation(progress().Index)}
}

// write logs a command from a node, and then asks the model.
func (d *duel) write(node int, cmd fsm.Command, model func() string) {
	d.Logf("at %d, node %d: %+v", d.model.now, node, cmd)
	spec, _ := fsm.TableAt(d.cluster.Machine().Level()).LookupLogged(cmd.Args)
	request := &fsm.Request{Steps: []fsm.Step{{Command: cmd, Spec: spec}}, Reply: resp.NewWriter(resp.RESP2)}
	d.nodes[node].Sequence++
	d.cluster.Append(&fsm.Batch{ID: d.nodes[node], Commands: []fsm.Command{cmd}}, request)
	d.model.settle()
	if got, want := show(string(request.Reply.Bytes())), model(); got != want {
		d.Fatalf("%q gave %s, want %s", cmd.Args, got, want)
	}
}

func words(args ...any) (cmd fsm.Command) {
	for _, arg := range args {
		cmd.Args = append(cmd.Args, fmt.Sprint(arg))
	}
	return cmd
}

func (a ask) command() fsm.Command {
	args := []string{"LOCK.ACQUIRE"}
	if len(a.names) > 1 {
		args = []string{"LOCK.ACQUIREALL", strconv.Itoa(len(a.names))}
	}
	options := words(a.owner, a.ttl, "WAIT", a.wait, "HOLD", a.hold, "NOTE", a.note).Args
	return fsm.Command{Args: slices.Concat(args, a.names, options, strings.Fields(a.mode)), Ticket: ticket.Serial(a.call)}
}

func (d *duel) acquire() {
	a := ask{
		names: pick(d.T, [][]string{{"a"}, {"a"}, {"a"}, {"b"}, {"c"}, {"a", "b"}, {"b", "c"}, {"a", "c"}, names}),
		owner: pick(d.T, owners), hold: pick(d.T, holds), note: pick(d.T, []string{"", "x", "y"}), mode: pick(d.T, d.modes),
		ttl: pick(d.T, []int64{50, 10, 1}), wait: pick(d.T, []int64{100, 10, 0}),
		node: pick(d.T, []int{0, 1, 2}), call: len(d.asks) + 1,
	}
	d.asks = append(d.asks, a)
	d.write(a.node, a.command(), func() string { return d.model.acquire(a) })
}

func (d *duel) cancel() {
	if len(d.asks) == 0 {
		return
	}
	a := d.asks[len(d.asks)-1-rapid.IntRange(0, len(d.asks)-1).Draw(d.T, "age")]
	if a.node < 0 {
		return
	}
	cmd := a.command()
	cmd.Cancel = true
	d.write(a.node, cmd, func() string { d.model.cancel(a); return replyBlocked })
}

// token draws one that is held, or one that is not.
func (d *duel) token(name string) int64 {
	var tokens []int64
	for _, g := range d.model.holders(name) {
		tokens = append(tokens, g.token)
	}
	return pick(d.T, append(tokens, d.last, d.last-1, 0))
}

func (d *duel) narrow(cmd fsm.Command) (fsm.Command, int64) {
	if !rapid.Bool().Draw(d.T, "with a token") {
		return cmd, -1
	}
	token := d.token(cmd.Args[1])
	cmd.Args = append(cmd.Args, "TOKEN", fmt.Sprint(token))
	return cmd, token
}

func (d *duel) release() {
	name, owner, hold := pick(d.T, names), pick(d.T, owners), pick(d.T, holds)
	cmd, token := d.narrow(words("LOCK.RELEASE", name, owner, "HOLD", hold))
	d.write(0, cmd, func() string { return d.model.release(name, owner, hold, token) })
}

func (d *duel) releaseAfter() {
	name, owner, hold, after := pick(d.T, names), pick(d.T, owners), pick(d.T, holds), pick(d.T, []int64{1, 60})
	cmd, token := d.narrow(words("LOCK.RELEASE", name, owner, "HOLD", hold, "AFTER", after))
	d.write(0, cmd, func() string { return d.model.releaseAfter(name, owner, hold, token, after) })
}

func (d *duel) breakLock() {
	name := pick(d.T, names)
	cmd, token := d.narrow(words("LOCK.BREAK", name))
	d.write(0, cmd, func() string { return d.model.breakLock(name, token) })
}

func (d *duel) renew() {
	name, owner, ttl := pick(d.T, names), pick(d.T, owners), pick(d.T, []int64{1, 60})
	d.write(0, words("LOCK.RENEW", name, owner, ttl), func() string { return d.model.renew(name, owner, ttl) })
}

func (d *duel) guard() {
	name := pick(d.T, names)
	token := d.token(name)
	d.write(0, words("LOCK.GUARD", name, token, "INCR", "n"), func() string {
		if d.model.use(name, token) == nil {
			return replyFenced
		}
		d.guarded++
		return integer(d.guarded)
	})
}

func (d *duel) set() {
	key := pick(d.T, keys)
	d.write(0, words("SET", key, "v"), func() string { d.model.set(key); return "OK" })
}

func (d *duel) del() {
	key := pick(d.T, keys)
	d.write(0, words("DEL", key), func() string {
		before := len(d.model.keys)
		delete(d.model.keys, key)
		return integer(before - len(d.model.keys))
	})
}

func (d *duel) attach() {
	name, one, other := pick(d.T, names), pick(d.T, keys), pick(d.T, keys)
	token := d.token(name)
	d.write(0, words("LOCK.ATTACH", name, token, one, other), func() string { return d.model.attach(name, token, one, other) })
}

// transact writes and attaches a key, under the guards of one or two grants.
func (d *duel) transact() {
	guarded, key := pick(d.T, [][]string{{"a"}, {"a"}, {"b"}, {"a", "c"}}), pick(d.T, keys)
	var transaction connection.Transaction
	tokens := map[string]int64{}
	for _, name := range guarded {
		tokens[name] = d.token(name)
		transaction.Require([]connection.Guard{{Lock: name, Token: fmt.Sprint(tokens[name])}})
	}
	name := guarded[0]
	for _, cmd := range []fsm.Command{words("SET", key, "v"), words("LOCK.ATTACH", name, tokens[name], key)} {
		transaction.Add(fsm.TableAt(level.Latest).Named(cmd.Args[0]), cmd.Args)
	}
	d.write(0, fsm.Command{Args: transaction.Args(0)}, func() string {
		if slices.ContainsFunc(guarded, func(name string) bool { return d.model.use(name, tokens[name]) == nil }) {
			return "(nil array)"
		}
		d.model.set(key)
		return "[OK, " + d.model.attach(name, tokens[name], key) + "]"
	})
}

func (d *duel) check() {
	name := pick(d.T, names)
	token := d.token(name)
	reply, _ := d.cluster.Do("LOCK.CHECK", name, fmt.Sprint(token))
	if holds := d.model.withToken(name, token) != nil; holds != (show(reply) == integer(1)) {
		d.Fatalf("LOCK.CHECK %s %d gave %q", name, token, reply)
	}
}

// sleep lets time pass, for the next entry or the reads that follow to find out.
func (d *duel) sleep() {
	millis := pick(d.T, []int64{1, 9, 10, 41})
	d.cluster.Sleep(millis)
	d.model.now += millis
	if rapid.Bool().Draw(d.T, "then a write") {
		pick(d.T, []func(){d.acquire, d.release, d.renew, d.guard, d.set, d.attach, d.transact})()
	}
}

func (d *duel) loseNode() {
	node := pick(d.T, []int{0, 1, 2})
	waits := slices.ContainsFunc(d.model.queue, func(w *modelWaiter) bool { return w.node == node })
	if got := d.cluster.Machine().State().HasTickets(d.nodes[node].Incarnation); got != waits {
		d.Fatalf("HasTickets is %v for node %d", got, node)
	}
	if rapid.Bool().Draw(d.T, "restart") {
		d.start(node)
		for i := range d.asks {
			if d.asks[i].node == node {
				d.asks[i].node = -1
			}
		}
	} else {
		d.cluster.Append(fsm.Silence{Incarnation: d.nodes[node].Incarnation})
	}
	d.model.dropNode(node)
}

// compare checks all that can be seen from outside.
func (d *duel) compare() {
	scanned, _ := d.cluster.Do("LOCK.SCAN", "0")
	for _, name := range names {
		d.cluster.Do("LOCK.INFO", name) // goes through the log if it meets a deadline
	}
	d.model.settle()
	held := 0
	for _, name := range names {
		reply, _ := d.cluster.Do("LOCK.INFO", name)
		if got, want := show(reply), d.model.info(name); got != want {
			d.Fatalf("lock %s is\n%s, want\n%s", name, got, want)
		}
		if inUse := len(d.model.modes(name)) > 0; inUse != strings.Contains(scanned, name) {
			d.Fatalf("LOCK.SCAN gave %q, but %s in use is %v", scanned, name, inUse)
		}
		holders := d.model.holders(name)
		if !slices.IsSortedFunc(holders, func(a, b *modelGrant) int { return int(a.token - b.token) }) {
			d.Fatalf("the tokens of %s are not in the order of its queue", name)
		}
		held += min(len(holders), 1)
	}
	d.compareKeysAndHistory()
	if locks := d.cluster.Machine().State().Locks; locks.Held() != held || locks.Waiters() != len(d.model.queue) {
		d.Fatalf("%d locks are held and %d calls wait, want %d and %d", locks.Held(), locks.Waiters(), held, len(d.model.queue))
	}
	for _, token := range slices.Sorted(maps.Keys(d.lent)) {
		if d.last++; token != d.last {
			d.Fatalf("a grant took token %d, want %d", token, d.last)
		}
	}
	slices.Sort(d.recorder.effects)
	slices.Sort(d.model.effects)
	if !slices.Equal(d.recorder.effects, d.model.effects) {
		d.Fatalf("the effects are %q, want %q", d.recorder.effects, d.model.effects)
	}
	d.recorder.effects, d.model.effects, d.lent = nil, nil, map[int64]bool{}
	if rapid.IntRange(0, 15).Draw(d.T, "snapshot") == 15 {
		d.cluster.Check()
	}
}

func (d *duel) compareKeysAndHistory() {
	for _, key := range keys {
		if _, exists := d.model.keys[key]; exists != (d.cluster.Show("EXISTS", key) == integer(1)) {
			d.Fatalf("that key %s exists should be %v", key, exists)
		}
	}
	var history []string
	for r := range d.cluster.Machine().State().LockHistory() {
		history = append(history, fmt.Sprintf("%d %s %s %d %s %s", r.Time-1, r.Kind, r.Name, r.Token, r.Owner, r.Note))
	}
	slices.Sort(history)
	slices.Sort(d.model.history)
	if !slices.Equal(history, d.model.history) {
		d.Fatalf("the history has gained %q, want %q", history, d.model.history)
	}
	d.model.history = nil
	if len(history) > 0 {
		d.cluster.Do("CONFIG", "SET", "lock-history-length", "0")
		d.cluster.Do("CONFIG", "SET", "lock-history-length", "1000")
	}
}
