package fault

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

// The search for an order is exponential in the operations that never end. So
// clients move to a new key after this many, or this many of those.
const (
	operationsPerKey = 300
	openEndedPerKey  = 3
	checkTimeout     = time.Minute
)

// model is a kind of object whose state is an S.
type model[S comparable] struct {
	name string
	// read and write make up a command. unique is a number that no other has had.
	read  func(key string) []string
	write func(key string, random *rand.Rand, unique int) []string
	// renewals, if set, gives writes that need not be in a history unless they are answered. Each has a client
	// of its own on every node, so it is sent even while that node answers nothing else.
	renewals func(key string) [][]string
	// step reports whether an operation can have had its reply in a state.
	step func(state S, op operation) (legal bool, next S)
	// aftermath is what the cluster may do by itself after a write whose client got
	// no answer, as a command for step. It may be nil.
	aftermath func(write []string) []string
}

// operation is a command in a history.
type operation struct {
	args  []string
	reply string
	// isOpen is set if there was no reply. It may take effect at any later time,
	// and after all the others is as good as never.
	isOpen bool
}

// exactly makes a step of a function that gives the one right reply.
func exactly[S comparable](apply func(state *S, args []string) string) func(S, operation) (bool, S) {
	return func(state S, op operation) (bool, S) {
		reply := apply(&state, op.args)
		return op.isOpen || reply == op.reply, state
	}
}

// history is all that was done to one key.
type history struct {
	key        string
	operations []porcupine.Operation
	openEnded  int
}

// linearizable is the workload of a model.
type linearizable[S comparable] struct {
	model[S]
	round *round

	mu        sync.Mutex
	histories []*history
	unique    int
}

func (m model[S]) workload(r *round) workload { return &linearizable[S]{model: m, round: r} }

func (l *linearizable[S]) start() {
	read := func(c *conn, _ *rand.Rand) {
		h, _ := l.current()
		l.record(h, c, l.read(h.key), false)
	}
	for _, node := range l.round.nodes {
		l.round.repeat(node, patient, 2, func(c *conn, random *rand.Rand) {
			h, unique := l.current()
			l.record(h, c, l.write(h.key, random, unique), true)
		})
		// A stale read is one that is sent well into a fault. The first reader keeps
		// sending them, and the second has a connection open to a node that is paused.
		l.round.repeat(node, hasty, 2, read)
		l.round.repeat(node, patient, 15, read)
		for i := 0; l.renewals != nil && i < len(l.renewals("")); i++ {
			l.round.repeat(node, hasty, 8, func(c *conn, _ *rand.Rand) {
				h, _ := l.current()
				l.record(h, c, l.renewals(h.key)[i], false)
			})
		}
	}
}

func (l *linearizable[S]) current() (_ *history, unique int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := len(l.histories) - 1
	if last < 0 || len(l.histories[last].operations) >= operationsPerKey || l.histories[last].openEnded >= openEndedPerKey {
		last++
		l.histories = append(l.histories, &history{key: fmt.Sprintf("{%s}%d", l.name, last)})
	}
	l.unique++
	return l.histories[last], l.unique
}

func (l *linearizable[S]) record(h *history, c *conn, args []string, isWrite bool) {
	res := c.do(args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if res.outcome == answered || (res.outcome == unknown && isWrite) {
		l.add(h, c.id, args, res)
	}
}

// add puts a command in a history, with all that may come of it.
func (m model[S]) add(h *history, client int, args []string, res result) {
	h.add(client, args, res)
	if res.outcome == unknown {
		h.openEnded++
		if m.aftermath != nil && m.aftermath(args) != nil {
			h.add(client, m.aftermath(args), res)
		}
	}
}

func (h *history) add(client int, args []string, res result) {
	op := operation{args: args, reply: plain(res.Value), isOpen: res.outcome == unknown}
	ended := int64(res.ended)
	if op.isOpen {
		ended = math.MaxInt64
	}
	h.operations = append(h.operations, porcupine.Operation{ClientId: client, Input: op, Call: int64(res.sent), Return: ended})
}

// check reads every key once more, which shows a write that was lost long after.
func (l *linearizable[S]) check() (operations int) {
	inspector := l.round.inspector()
	for _, h := range l.histories {
		operations += len(h.operations)
		h.add(inspector.id, l.read(h.key), inspector.retry(l.read(h.key)...))
		switch porcupine.CheckOperationsTimeout(l.forPorcupine(), h.operations, checkTimeout) {
		case porcupine.Illegal:
			l.round.violated(l.name, "the history of %s is not linearizable: %s", h.key, l.draw(h))
		case porcupine.Unknown:
			l.round.violated("undecided", "the history of %s could not be checked in %v", h.key, checkTimeout)
		}
	}
	return operations
}

func (m model[S]) forPorcupine() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, _ any) (bool, any) { return m.step(state.(S), input.(operation)) },
		DescribeOperation: func(input, _ any) string {
			op := input.(operation)
			if op.isOpen {
				op.reply = "?"
			}
			return strings.Join(op.args, " ") + " -> " + op.reply
		},
	}
}

// draw writes Porcupine's picture of a history, and says where.
func (l *linearizable[S]) draw(h *history) string {
	rows := map[int]int{} // the picture has one for each number up to the highest
	for i, op := range h.operations {
		if _, seen := rows[op.ClientId]; !seen {
			rows[op.ClientId] = len(rows)
		}
		h.operations[i].ClientId, h.operations[i].Return = rows[op.ClientId], min(op.Return, int64(l.round.now()))
	}
	_, info := porcupine.CheckOperationsVerbose(l.forPorcupine(), h.operations, checkTimeout)
	if err := porcupine.VisualizePath(l.forPorcupine(), info, filepath.Join(l.round.trial.dir, h.key+".html")); err != nil {
		return err.Error()
	}
	return "see " + h.key + ".html"
}
