// Package transaction has MULTI, EXEC and WATCH. A connection queues a transaction itself,
// and sends it to the state machine as one command.
package transaction

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/pipeline"
	"github.com/latchkey-kv/latchkey/server/settings"
)

const (
	// queuedArgBytes is what an argument takes in a transaction, beside its text.
	queuedArgBytes = 48
	// queuedCallBytes is what a command takes in the effects of EXEC.
	queuedCallBytes = 80
)

// Rows returns the commands.
func Rows() []local.Row[*State] {
	const inRun = local.Unqueued | local.JoinsRun
	return local.Family("transactions", 0, []local.Row[*State]{
		{Spec: command.Spec{Name: "multi", Arity: 1, Flags: command.Fast,
			Summary: "Begins a transaction: the commands that follow are queued."}, Handle: multi, Traits: inRun},
		{Spec: command.Spec{Name: "exec", Arity: 1, Flags: command.RunsTransaction,
			Summary: "Runs the queued commands as one, unless a watched key has changed."}, Handle: exec, Traits: inRun | local.BecomesStep | local.EndsTransaction},
		{Spec: command.Spec{Name: "discard", Arity: 1, Flags: command.Fast,
			Summary: "Drops the queued commands, and watches no more."}, Handle: discard, Traits: local.Unqueued},
		{Spec: command.Spec{Name: "watch", Arity: -2, Flags: command.Fast, Keys: command.KeySpec{First: 1, Last: -1, Step: 1}, Access: command.MetadataOnly,
			Syntax: "key [key ...]", Summary: "Makes the next transaction depend on keys staying as they are."}, Handle: watchKeys, Traits: inRun | local.BecomesStep},
		{Spec: command.Spec{Name: "unwatch", Arity: 1, Flags: command.Fast,
			Summary: "Watches no more."}, Handle: unwatch},
	})
}

// State is one connection's transaction and watch. Only that connection's goroutine may use it.
type State struct {
	pipeline *pipeline.Pipeline
	settings *settings.Live
	reply    local.Reply
	runLocal func(cmd local.Command, args []string)

	queue *queue // nil outside MULTI
	// watchCalls counts the calls of WATCH that have been sent under watchTicket.
	watchTicket ticket.Serial
	watchCalls  int
	watched     keySet
	// guards is what LOCK.WATCH has been given.
	guards []connection.Guard
}

// New returns the State of a new connection. runLocal answers a queued command that the state machine does not.
func New(p *pipeline.Pipeline, live *settings.Live, reply local.Reply, runLocal func(local.Command, []string)) *State {
	return &State{pipeline: p, settings: live, reply: reply, runLocal: runLocal}
}

// queue is what has been queued since MULTI.
type queue struct {
	connection.Transaction
	count, args, bytes int
	// isDoomed means that a command was rejected.
	isDoomed bool
	// isDropped means that the queue has passed a limit, and keeps no commands.
	isDropped bool
	// deferred are the commands that concern the connection or the node. They run
	// once the others have, and their replies are spliced in among the others'.
	deferred []deferred
}

type deferred struct {
	position int
	cmd      local.Command
	args     []string
}

// IsOpen reports whether commands are being queued.
func (s *State) IsOpen() bool { return s.queue != nil }

// Size returns how many commands and bytes are queued, or -1 commands outside MULTI.
func (s *State) Size() (commands, bytes int) {
	if s.queue == nil {
		return -1, 0
	}
	return s.queue.count, s.queue.bytes
}

// WatchedKeys counts the keys that WATCH has been given.
func (s *State) WatchedKeys() int { return len(s.watched) }

// Footprint returns the memory that the watch and the queue take, and that running the queue will.
func (s *State) Footprint() int {
	bytes := len(s.watched) * keySetEntryBytes
	if q := s.queue; q != nil && !q.isDropped {
		bytes += q.bytes + q.args*queuedArgBytes + q.count*queuedCallBytes
	}
	return bytes
}

// Enqueue queues a command and answers it, or returns why it is to be rejected.
func (s *State) Enqueue(cmd local.Command, args []string) command.Error {
	q, limit := s.queue, s.settings.RequestBytes()
	q.args += len(args)
	for _, arg := range args {
		q.bytes += len(arg)
	}
	if q.bytes > limit || q.args > limits.RequestArgs {
		*q = queue{args: q.args, bytes: q.bytes, isDropped: true}
		return command.Errorf("ERR the transaction exceeds the limit of %d bytes or %d arguments", limit, limits.RequestArgs)
	}
	// This may miss that the keys have just outgrown maxmemory, since EXEC looks again.
	// It must not miss that room has been made, so it catches up before it refuses.
	if cmd.Has(command.Grows) && s.settings.IsFull() && s.pipeline.CatchUp() == nil && s.settings.IsFull() {
		return command.ErrOOM
	}
	_, selects := connection.SelectedDB(cmd.Spec, args)
	if cmd.Has(command.Stateless) {
		q.deferred = append(q.deferred, deferred{q.count, cmd, slices.Clone(args)})
	}
	if !cmd.Has(command.Stateless) || selects {
		q.Add(cmd.Spec, args)
	}
	q.count++
	s.pipeline.Answer(func(w *resp.Writer) { w.Status("QUEUED") })
	return ""
}

// Guard makes the next transaction depend on a grant, or returns why it cannot.
func (s *State) Guard(args []string) command.Error {
	guard := connection.Guard{Lock: args[1], Token: args[2]}
	switch {
	case s.queue != nil:
		return "ERR LOCK.WATCH inside MULTI is not allowed"
	case slices.Contains(s.guards, guard):
	case len(s.guards) == limits.LockNames:
		return command.Errorf("ERR a transaction may depend on at most %d grants", limits.LockNames)
	case max(len(guard.Lock), len(guard.Token)) > limits.LockTextBytes: // the state machine says what is wrong
		s.FailGuard()
	default:
		s.guards = append(s.guards, connection.Guard{Lock: strings.Clone(guard.Lock), Token: strings.Clone(guard.Token)})
	}
	return ""
}

// FailGuard follows a LOCK.WATCH that was rejected. A transaction that is pipelined behind that must not run unguarded.
func (s *State) FailGuard() { s.guards = []connection.Guard{{}} }

// Doom makes EXEC fail, if a transaction is open.
func (s *State) Doom() {
	if s.queue != nil {
		s.queue.isDoomed = true
	}
}

// End drops the transaction, if any, and watches no more. The pipeline's run must be empty.
func (s *State) End() {
	s.queue = nil
	s.endWatch()
}

// endWatch need not wait, since the next WATCH has another ticket.
func (s *State) endWatch() {
	if s.watchTicket != 0 {
		s.pipeline.Unwatch(s.watchTicket)
	}
	s.forgetWatch()
}

func (s *State) forgetWatch() {
	s.watchTicket, s.watchCalls, s.guards = 0, 0, nil
	s.watched.reset()
}

func multi(s *State, _ []string) command.Error {
	if s.queue != nil {
		return "ERR MULTI calls can not be nested"
	}
	s.queue = &queue{}
	s.queue.Require(s.guards)
	s.pipeline.Answer((*resp.Writer).OK)
	return ""
}

func exec(s *State, _ []string) command.Error {
	q := s.queue
	switch {
	case q == nil:
		return "ERR EXEC without MULTI"
	case q.isDoomed:
		s.pipeline.Execute()
		s.End()
		return "EXECABORT Transaction discarded because of previous errors."
	}
	args, serial := q.Args(s.watchCalls), s.watchTicket
	mayNotBeResent := s.settings.Shards() != nil && (s.watchCalls > 0 || len(s.guards) > 0)
	s.forgetWatch()
	if len(q.deferred) == 0 && !mayNotBeResent {
		s.queue = nil
		s.pipeline.AddInternal(args, serial)
		return ""
	}
	s.pipeline.EditInternal(args, serial, func(start int, ends []int) {
		if mayNotBeResent {
			s.abortIfTurnedAway(start)
		}
		if len(q.deferred) > 0 {
			s.splice(start, ends)
		}
	})
	s.queue = nil
	return ""
}

// splice runs the deferred commands, and puts their replies among those of the others. The
// transaction's reply begins at start, and the replies within it end at ends.
func (s *State) splice(start int, ends []int) {
	whole := string(s.reply.Bytes()[start:])
	header := resp.NewWriter(s.reply.Protocol)
	header.Array(len(ends))
	if !strings.HasPrefix(whole, string(header.Bytes())) {
		return // the transaction was aborted, or has failed
	}
	s.reply.Truncate(start)
	s.reply.Array(s.queue.count)
	from, rest := header.Len(), s.queue.deferred
	for position := range s.queue.count {
		if len(rest) > 0 && rest[0].position == position {
			d := rest[0]
			rest = rest[1:]
			db, selects := connection.SelectedDB(d.cmd.Spec, d.args)
			if !selects {
				s.runDeferred(d)
				continue
			}
			// The state machine has run this one too, and has answered it. A shard may have refused it.
			if s.settings.Shards().HasDatabase(db) {
				s.pipeline.DB = db
			}
		}
		s.reply.Raw(whole[from : ends[0]-start])
		from, ends = ends[0]-start, ends[1:]
	}
}

func (s *State) runDeferred(d deferred) {
	if most := s.settings.Memory.Reply(); int64(s.reply.Len()) > most {
		s.pipeline.Fail(command.ReplyTooLarge(most))
	} else {
		s.runLocal(d.cmd, d.args)
	}
}

func discard(s *State, _ []string) command.Error {
	if s.queue == nil {
		return "ERR DISCARD without MULTI"
	}
	s.End()
	return s.reply.Done()
}

func watchKeys(s *State, args []string) command.Error {
	if s.queue != nil {
		return "ERR WATCH inside MULTI is not allowed"
	}
	if s.watchTicket == 0 {
		s.watchTicket = s.pipeline.NewTicket()
	}
	if s.settings.Shards() == nil {
		s.pipeline.AddInternal(connection.WatchArgs(args[1:]...), s.watchTicket)
	} else if !s.watchOnShard(args[1:]) {
		return ""
	}
	s.watchCalls++
	s.watched.add(s.pipeline.DB, args[1:])
	return ""
}

func unwatch(s *State, _ []string) command.Error {
	s.endWatch()
	return s.reply.Done()
}
