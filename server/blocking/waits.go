// Package blocking keeps the commands of one node's clients that have blocked.
//
// A call for a lock is queued in the state machine, which says how it ends. The others wait
// here, and are tried again when their keys change. In the state machine they would be
// handed jobs even after their node had died.
package blocking

import (
	"container/list"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// Node is the cluster, in which blocked writes are tried again.
type Node interface {
	Submit(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error))
	RequestTimeout() time.Duration
	Inspect(look func(m *fsm.Machine, now logical.Time))
}

// Waits is all the blocked commands of a node. It is safe for concurrent use.
type Waits struct {
	// Node must be set before the first command blocks.
	Node  Node
	count atomic.Int64

	// mu is taken with the replica locked, and is held while a try is submitted.
	mu     sync.Mutex
	queued map[ticket.Serial]*Wait
	lines  map[place]*line
	// claiming has the waits whose pools must be polled.
	claiming map[*Wait]struct{}
	// changed are the places to look at once the entry has been applied.
	changed []place
	// isPolling is set while a call of poll is to come.
	isPolling bool
}

// pollInterval is how late a wait that claims entries may notice them.
const pollInterval = 50 * time.Millisecond

// New returns the Waits of a node on which nothing has blocked.
func New() *Waits {
	return &Waits{queued: map[ticket.Serial]*Wait{}, lines: map[place]*line{}, claiming: map[*Wait]struct{}{}}
}

// Len counts the blocked commands.
func (ws *Waits) Len() int { return int(ws.count.Load()) }

type place struct {
	db  int
	key string
}

// line is the waits for one key, oldest first. A taker removes at least one element, so
// no more takers are tried than the key has elements. The watchers read a stream. They are all
// tried, but of those that share its entries no more than there are entries for.
type line struct {
	takers, watchers list.List
	changed          bool
}

func (l *line) listFor(w *Wait) *list.List {
	if w.isTaker() {
		return &l.takers
	}
	return &l.watchers
}

func (ws *Waits) add(w *Wait) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.count.Add(1)
	w.waiter.waiting = w
	if w.Block.Queued {
		ws.queued[w.Step.Ticket] = w
	}
	for _, key := range w.Block.Keys {
		p := place{w.Step.DB, strings.Clone(key)}
		if ws.lines[p] == nil {
			ws.lines[p] = &line{}
		}
		if w.places[p] == nil {
			w.places[p] = ws.lines[p].listFor(w).PushBack(w)
		}
	}
	if w.claims() {
		ws.claiming[w] = struct{}{}
		ws.pollLater()
	}
}

func (ws *Waits) pollLater() {
	if len(ws.claiming) > 0 && !ws.isPolling {
		ws.isPolling = true
		time.AfterFunc(pollInterval, func() { ws.Node.Inspect(ws.poll) })
	}
}

// poll looks for entries that have become idle. It writes to the log only if it finds some.
func (ws *Waits) poll(m *fsm.Machine, now logical.Time) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	places := map[place]bool{}
	for w := range ws.claiming {
		for p := range w.places {
			places[p] = true
		}
	}
	for p := range places {
		view := m.View(p.db)
		for _, w := range ws.lines[p].satisfiedBy(view.Get(p.key), now) {
			if w.claims() {
				ws.try(w)
			}
		}
	}
	ws.isPolling = false
	ws.pollLater()
}

// settle gives a wait its outcome, unless it has one. A try that is in flight may still replace it.
func (ws *Waits) settle(w *Wait, end Outcome) {
	if w.outcome != nil {
		return
	}
	w.outcome = &end
	if !w.trying {
		ws.remove(w)
	}
}

func (ws *Waits) remove(w *Wait) {
	ws.count.Add(-1)
	w.waiter.waiting = nil
	delete(ws.queued, w.Step.Ticket)
	delete(ws.claiming, w)
	for p, element := range w.places {
		l := ws.lines[p]
		l.listFor(w).Remove(element)
		if l.takers.Len()+l.watchers.Len() == 0 {
			delete(ws.lines, p)
		}
	}
	w.waiter.client.Interrupt()
}

// AnyOn reports whether a command is blocked on one of the keys of a request.
func (ws *Waits) AnyOn(spec *command.Spec, cmd fsm.Command) bool {
	if ws.count.Load() == 0 {
		return false
	}
	positions := spec.Keys.Positions(cmd.Args)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.ContainsFunc(positions, func(i int) bool { return ws.lines[place{cmd.DB, cmd.Args[i]}] != nil })
}

// CountKeys counts the keys that are waited for, and those of them whose deletion would end a wait.
func (ws *Waits) CountKeys() (all, onDeletion int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, l := range ws.lines {
		for e := l.watchers.Front(); e != nil; e = e.Next() {
			if e.Value.(*Wait).Block.Share != nil {
				onDeletion++
				break
			}
		}
	}
	return len(ws.lines), onDeletion
}

// Woken ends a call that was queued in the state machine, with a token, or 0 for none.
func (ws *Waits) Woken(serial ticket.Serial, token int64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.queued[serial]; w != nil {
		ws.settle(w, Outcome{Token: token, ReadAgain: token == lock.Displaced})
	}
}

// FailQueued ends all such calls. Unless the error is ErrTryAgain, the state machine may still have them.
func (ws *Waits) FailQueued(err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.queued {
		ws.settle(w, Outcome{Err: err, Withdrawn: !errors.Is(err, cluster.ErrTryAgain)})
	}
}

// KeyChanged notes a key for Serve.
func (ws *Waits) KeyChanged(db int, key string) {
	if ws.count.Load() == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.mark(place{db, key})
}

// DatabaseReplaced notes all the keys of a database, or of keyspace.EveryDatabase, for Serve.
func (ws *Waits) DatabaseReplaced(db int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for p := range ws.lines {
		if p.db == db || db == keyspace.EveryDatabase {
			ws.mark(p)
		}
	}
}

func (ws *Waits) mark(p place) {
	if l := ws.lines[p]; l != nil && !l.changed {
		l.changed = true
		ws.changed = append(ws.changed, place{p.db, strings.Clone(p.key)})
	}
}

// Serve tries the waits that the last entry may have satisfied. The tries are
// proposed before the entry's writer is answered, and so before its next command.
func (ws *Waits) Serve(m *fsm.Machine) {
	if ws.count.Load() == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, p := range ws.changed {
		if l := ws.lines[p]; l != nil {
			l.changed = false
			view := m.View(p.db)
			for _, w := range l.satisfiedBy(view.Get(p.key), m.Progress().Time) {
				ws.try(w)
			}
		}
	}
	ws.changed = nil
}

func (l *line) satisfiedBy(value keyspace.Value, now logical.Time) (ready []*Wait) {
	for e := l.takers.Front(); e != nil && value.Object != nil && len(ready) < value.Object.Len(); e = e.Next() {
		// A client that was killed takes nothing, though it may not have left the line yet.
		if w := e.Value.(*Wait); w.Block.Kind == value.Kind && !w.waiter.client.IsKilled() {
			ready = append(ready, w)
		}
	}
	left := supplies{}
	for e := l.watchers.Front(); e != nil; e = e.Next() {
		w := e.Value.(*Wait)
		if share := w.Block.Share; (share == nil && w.Block.Kind == value.Kind) || (share != nil && left.serve(w, value, now)) {
			ready = append(ready, w)
		}
	}
	return ready
}

// supplies has how many of a stream's entries each pool has left, once its older waits are served.
type supplies map[command.Pool]int64

func (left supplies) serve(w *Wait, value keyspace.Value, now logical.Time) bool {
	share := w.Block.Share
	supply, isCounted := left[share.Pool]
	if isCounted && supply <= 0 {
		return false
	}
	if !isCounted {
		var exists bool
		if supply, exists = share.Supply(value, now); !exists {
			return true // the wait must fail
		}
	}
	isServed := supply > 0 && !w.waiter.client.IsKilled()
	if isServed {
		supply -= share.Count
	}
	left[share.Pool] = supply
	return isServed
}

// RetryAll tries every wait for a key, after changes have been missed.
func (ws *Waits) RetryAll() { ws.Retry(func(string) bool { return true }) }

// Retry tries every wait for some keys.
func (ws *Waits) Retry(isChosen func(key string) bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for p, l := range ws.lines {
		if !isChosen(p.key) {
			continue
		}
		var all []*Wait
		for _, members := range []*list.List{&l.takers, &l.watchers} {
			for e := members.Front(); e != nil; e = e.Next() {
				all = append(all, e.Value.(*Wait))
			}
		}
		for _, w := range all {
			ws.try(w)
		}
	}
}

func (ws *Waits) try(w *Wait) {
	switch {
	case w.trying || w.outcome != nil || w.waiter.client.IsKilled():
		return
	case !w.Step.Spec.Has(command.Write):
		ws.settle(w, Outcome{ReadAgain: true})
		return
	}
	w.trying = true
	t := &try{wait: w, reply: resp.NewWriter(w.protocol)}
	request := &fsm.Request{Steps: []fsm.Step{w.Step}, Reply: t.reply, Hooks: w.waiter.Hooks}
	request.Registrar = t
	ws.Node.Submit(ws.Node.RequestTimeout(), w.waiter.client.HasLeft, request, func(err error) {
		if err != nil {
			go ws.failed(w, err) // the caller may hold ws.mu, or the replica's lock
		}
	})
}

// failed ends a wait whose try has failed. It then serves the waits behind it, which
// would otherwise have to wait for the next entry to be applied.
func (ws *Waits) failed(w *Wait, err error) {
	ws.tried(w, &Outcome{Err: err}, 0)
	ws.Node.Inspect(func(m *fsm.Machine, _ logical.Time) { ws.Serve(m) })
}

// try is a blocked write on its way through the log once more.
type try struct {
	wait  *Wait
	reply *resp.Writer
}

// Register puts the wait back in line before its keys can change again, or else ends it.
func (t *try) Register(step *fsm.Step) {
	var end *Outcome
	if step.IsHeld {
		end = &Outcome{ReadAgain: true}
	} else if step.Blocked == nil {
		end = &Outcome{Reply: t.reply.Bytes()}
	}
	t.wait.waiter.waits.tried(t.wait, end, step.Posted)
}

// tried takes the result of a try, which is nil if it blocked again.
func (ws *Waits) tried(w *Wait, end *Outcome, postedBefore int64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.trying, w.postedBeforeTry = false, postedBefore
	if end != nil {
		w.outcome = end
	}
	if w.outcome == nil {
		if w.holdsMessages {
			w.waiter.client.Interrupt()
		}
		return
	}
	ws.remove(w)
	if w.Step.IsLogged() {
		// Serve has counted on it to take an element of each of its keys, and it may have left some.
		for p := range w.places {
			ws.mark(p)
		}
	}
}
