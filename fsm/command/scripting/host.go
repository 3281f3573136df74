package scripting

import (
	"errors"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/resp"
)

// scriptHost runs the commands of one script, as parts of its call.
type scriptHost struct {
	call     *command.Call
	db       int // a script's SELECT lasts until the script ends
	readOnly bool
	// isFull is set while commands that grow are refused. It is cleared at the script's first
	// write, since a refusal after that would leave the script's work half done.
	isFull bool
	// hasBegun is set while there are writes that can be undone.
	hasBegun bool
}

// newScriptHost returns the host for a script with some flags, if that may start.
func newScriptHost(c *command.Call, flags script.Flags) *scriptHost {
	h := &scriptHost{call: c, db: c.Keys.DB, readOnly: !c.Spec.ChangesKeys()}
	h.isFull = !h.readOnly && c.State.IsOutOfMemory()
	switch {
	case flags.Has(script.Undeclared):
	case flags.Has(script.NoWrites):
		h.readOnly = true
	case h.readOnly:
		c.Fail("ERR Can not execute a script with write flag using *_ro command.")
	case flags.Has(script.AllowOOM):
		h.isFull = false
	case h.isFull:
		c.Fail(command.ErrOOM)
	}
	return h
}

func (h *scriptHost) Call(args []string, reply *resp.Writer, meter script.Meter) {
	spec, err := h.admit(args)
	if err != "" {
		h.call.RefusePart(spec, reply, err)
		return
	}
	if !h.hasBegun && spec.Has(command.Write) && h.CanUndo() {
		h.call.State.Begin()
		h.hasBegun = true
	}
	child := h.call.Child(spec, args, reply)
	child.Keys.DB = h.db
	child.RunMetered(meter)
	h.db = child.Keys.DB
	h.isFull = h.isFull && !spec.ChangesKeys()
}

func (h *scriptHost) CanUndo() bool { return h.call.State.Level.Has(level.UndoneScripts) }

func (h *scriptHost) Undo() {
	if h.hasBegun {
		h.hasBegun = false
		h.call.State.Rollback()
	}
}

// finish commits the writes that have not been undone. It must be called after the run.
func (h *scriptHost) finish() {
	if !h.hasBegun {
		return
	}
	if h.call.State.Level.Has(level.EarlyRenewals) {
		h.call.AwaitFence()
	}
	h.call.State.Commit()
}

// Spent leaves out a script that is not logged, which only one replica runs.
func (h *scriptHost) Spent(steps int64) {
	if h.call.Spec.Has(command.Write) {
		h.call.AddWork(int(steps))
	}
}

func (h *scriptHost) admit(args []string) (*command.Spec, command.Error) {
	switch spec, err := h.call.Table.Lookup(args); {
	case spec == nil:
		return nil, "ERR Unknown Redis command called from script"
	case err != "":
		return spec, "ERR Wrong number of args calling Redis command from script"
	case spec.Has(command.NoScript):
		return spec, "ERR This Redis command is not allowed from script"
	case spec.Has(command.Write) && h.readOnly:
		return spec, "ERR Write commands are not allowed from read-only scripts."
	case spec.Has(command.Grows) && h.isFull:
		return spec, command.ErrOOM
	default:
		return spec, ""
	}
}

func (h *scriptHost) Permits(args []string) (bool, error) {
	table := h.call.Table
	switch spec, err := table.Lookup(args); {
	case spec == nil:
		return false, errors.New("ERR Invalid command passed to redis.acl_check_cmd()")
	case err != "":
		return false, errors.New("ERR Wrong number of args for redis.acl_check_cmd()")
	default:
		return table.Judge(h.call.Caller(), spec, args) == nil, nil
	}
}

// Log writes on the node that answers, so not again when the log is replayed.
func (h *scriptHost) Log(severity int, message string) {
	if h.call.Reply != nil {
		h.call.State.Observer.ScriptLogged(severity, message)
	}
}
