package server

import (
	"container/list"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// waits is this node's blocked commands. A call for a lock is queued in the state
// machine, which says how it ends. The others wait here, and are tried again when
// their keys change: in the state machine they would be handed jobs even after
// their node had died.
type waits struct {
	count atomic.Int64

	mu     sync.Mutex
	byConn map[*conn]*wait
	queued map[ticket.Serial]*wait
	lines  map[place]*line
	// changed are the places to look at once the entry has been applied.
	changed []place
}

type place struct {
	db  int
	key string
}

// line is those who wait for one key, oldest first. Each of the takers removes at
// least one element, so only so many are tried. The watchers all are.
type line struct {
	takers, watchers list.List
	changed          bool
}

func (l *line) listFor(w *wait) *list.List {
	if w.isTaker() {
		return &l.takers
	}
	return &l.watchers
}

func (w *wait) isTaker() bool { return w.step.IsLogged() && !w.block.OnAnyChange }

func (ws *waits) init() {
	ws.byConn, ws.queued, ws.lines = map[*conn]*wait{}, map[ticket.Serial]*wait{}, map[place]*line{}
}

func (ws *waits) add(c *conn, step *fsm.Step) *wait {
	w := &wait{conn: c, step: fsm.Step{Command: step.Command, Spec: step.Spec}, block: step.Blocked, protocol: c.reply.Protocol}
	w.places = make(map[place]*list.Element, len(w.block.Keys))
	if w.block.Retry != nil {
		w.step.Args = w.block.Retry
	}
	w.step.Args = slices.Clone(w.step.Args)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.count.Add(1)
	if ws.byConn[c] = w; w.block.Queued {
		ws.queued[step.Ticket] = w
	}
	for _, key := range w.block.Keys {
		p := place{step.DB, strings.Clone(key)}
		if ws.lines[p] == nil {
			ws.lines[p] = &line{}
		}
		if w.places[p] == nil {
			w.places[p] = ws.lines[p].listFor(w).PushBack(w)
		}
	}
	return w
}

// end gives a wait its outcome, unless it has one, or a try in flight brings one.
func (ws *waits) end(w *wait, end outcome) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.settle(w, end)
}

func (ws *waits) settle(w *wait, end outcome) {
	if w.outcome != nil {
		return
	}
	if w.outcome = &end; !w.trying {
		ws.remove(w)
	}
}

func (ws *waits) remove(w *wait) {
	ws.count.Add(-1)
	delete(ws.byConn, w.conn)
	delete(ws.queued, w.step.Ticket)
	for p, element := range w.places {
		l := ws.lines[p]
		if l.listFor(w).Remove(element); l.takers.Len()+l.watchers.Len() == 0 {
			delete(ws.lines, p)
		}
	}
	w.conn.Interrupt()
}

// outcomeOf returns nil until the wait is over.
func (ws *waits) outcomeOf(w *wait) *outcome {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.trying {
		return nil
	}
	return w.outcome
}

func (ws *waits) isWaiting(c *conn) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.byConn[c] != nil
}

// anyOn reports whether a command is blocked on one of the keys of a request.
func (ws *waits) anyOn(spec *command.Spec, cmd fsm.Command) bool {
	if ws.count.Load() == 0 {
		return false
	}
	positions := spec.Keys.Positions(cmd.Args)
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.ContainsFunc(positions, func(i int) bool { return ws.lines[place{cmd.DB, cmd.Args[i]}] != nil })
}

// countKeys counts the keys that are waited for, and those of them whose deletion would end a wait.
func (ws *waits) countKeys() (all, onDeletion int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, l := range ws.lines {
		for e := l.watchers.Front(); e != nil; e = e.Next() {
			if e.Value.(*wait).block.OnAnyChange {
				onDeletion++
				break
			}
		}
	}
	return len(ws.lines), onDeletion
}

// unblock ends a connection's wait, and reports whether it had one.
func (ws *waits) unblock(c *conn, err error) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byConn[c]
	if w != nil {
		ws.settle(w, outcome{err: err, withdrawn: true})
	}
	return w != nil
}

func (ws *waits) woken(serial ticket.Serial, token int64) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w := ws.queued[serial]; w != nil {
		ws.settle(w, outcome{token: token})
	}
}

func (ws *waits) failQueued(err error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range ws.queued {
		ws.settle(w, outcome{err: err, withdrawn: err != cluster.ErrTryAgain}) //nolint:errorlint // never wrapped
	}
}

func (ws *waits) keyChanged(db int, key string) {
	if ws.count.Load() == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.mark(place{db, key})
}

func (ws *waits) databaseReplaced(db int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for p := range ws.lines {
		if p.db == db {
			ws.mark(p)
		}
	}
}

func (ws *waits) mark(p place) {
	if l := ws.lines[p]; l != nil && !l.changed {
		l.changed, ws.changed = true, append(ws.changed, place{p.db, strings.Clone(p.key)})
	}
}

// serve tries the waits that the last entry may have satisfied. The tries are
// proposed before the entry's writer is answered, and so before its next command.
func (ws *waits) serve(m *fsm.Machine) {
	if ws.count.Load() == 0 {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, p := range ws.changed {
		if l := ws.lines[p]; l != nil {
			l.changed = false
			view := m.View(p.db)
			for _, w := range l.satisfiedBy(view.Get(p.key)) {
				ws.try(w)
			}
		}
	}
	ws.changed = nil
}

func (l *line) satisfiedBy(value keyspace.Value) (ready []*wait) {
	for e := l.takers.Front(); e != nil && value.Object != nil && len(ready) < value.Object.Len(); e = e.Next() {
		// A client that was killed takes nothing, though it may not have left the line yet.
		if w := e.Value.(*wait); w.block.Kind == value.Kind && !w.conn.killed.Load() {
			ready = append(ready, w)
		}
	}
	for e := l.watchers.Front(); e != nil; e = e.Next() {
		if w := e.Value.(*wait); w.block.Kind == value.Kind || w.block.OnAnyChange {
			ready = append(ready, w)
		}
	}
	return ready
}

// retryAll is for when changes have been missed.
func (ws *waits) retryAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, l := range ws.lines {
		var all []*wait
		for _, members := range []*list.List{&l.takers, &l.watchers} {
			for e := members.Front(); e != nil; e = e.Next() {
				all = append(all, e.Value.(*wait))
			}
		}
		for _, w := range all {
			ws.try(w)
		}
	}
}

func (ws *waits) try(w *wait) {
	switch {
	case w.trying || w.outcome != nil || w.conn.killed.Load():
		return
	case !w.step.Spec.Has(command.Write):
		ws.settle(w, outcome{readAgain: true})
		return
	}
	w.trying = true
	request := &fsm.Request{Steps: []fsm.Step{w.step}, Reply: resp.NewWriter(w.protocol)}
	request.AfterStep = func(step *fsm.Step, _ int) {
		if step.Blocked != nil {
			ws.tried(w, nil)
		} else {
			ws.tried(w, &outcome{reply: request.Reply.Bytes()})
		}
	}
	// Submit calls back at once only on a closed node, which applies nothing.
	s := w.conn.server
	s.node.SubmitUnless(w.conn.hasLeft, request, func(err error) {
		if err != nil {
			ws.tried(w, &outcome{err: err})
			s.spawn(s.serveNextInLine)
		}
	})
}

// serveNextInLine offers others what a failed try has left. No entry may come to do so.
func (s *Server) serveNextInLine() {
	s.node.Inspect(func(m *fsm.Machine, _ logical.Time) { s.waits.serve(m) })
}

// tried takes the result of a try, which is nil if it blocked again.
func (ws *waits) tried(w *wait, end *outcome) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.trying = false; end != nil {
		w.outcome = end
	}
	if w.outcome == nil {
		return
	}
	ws.remove(w)
	if w.isTaker() {
		// It was counted on to take from each of its keys, and may not have.
		for p := range w.places {
			ws.mark(p)
		}
	}
}
