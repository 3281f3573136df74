package command

import (
	"errors"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/resp"
)

// scriptHost runs the commands of one script, as parts of its call.
type scriptHost struct {
	call     *Call
	db       int // a script's SELECT lasts until the script ends
	readOnly bool
	// isFull refuses commands that grow, until the script has written: from then on
	// to refuse would leave its work half done.
	isFull bool
	// hasBegun is set while there are writes that can be undone.
	hasBegun bool
}

// scriptHost returns the host for a script with some flags, if that may start.
func (c *Call) scriptHost(flags script.Flags) *scriptHost {
	h := &scriptHost{call: c, db: c.Keys.DB, readOnly: strings.HasSuffix(c.Spec.Name, "_ro"), isFull: c.State.IsOutOfMemory()}
	switch {
	case flags.Has(script.Undeclared):
	case flags.Has(script.NoWrites):
		h.readOnly = true
	case h.readOnly:
		c.Fail("ERR Can not execute a script with write flag using *_ro command.")
	case flags.Has(script.AllowOOM):
		h.isFull = false
	case h.isFull:
		c.Fail(ErrOOM)
	}
	return h
}

func (h *scriptHost) Call(args []string, reply *resp.Writer, meter script.Meter) {
	spec, err := h.admit(args)
	if err != "" {
		reply.Error(string(err))
		return
	}
	if !h.hasBegun && spec.Has(Write) && h.CanUndo() {
		h.call.State.begin()
		h.hasBegun = true
	}
	child := h.call.child(spec, args, reply)
	child.Keys.DB = h.db
	child.runMetered(meter)
	h.db = child.Keys.DB
	h.isFull = h.isFull && (!spec.Has(Write) || spec.Has(NoData))
}

func (h *scriptHost) CanUndo() bool { return h.call.State.Level.Has(level.UndoneScripts) }

func (h *scriptHost) Undo() {
	if h.hasBegun {
		h.hasBegun = false
		h.call.State.rollback()
	}
}

// finish must follow the run. It lets stand what has not been undone.
func (h *scriptHost) finish() {
	if h.hasBegun {
		h.call.State.commit()
	}
}

func (h *scriptHost) admit(args []string) (*Spec, Error) {
	switch spec, err := h.call.State.Table.Lookup(args); {
	case spec == nil:
		return nil, "ERR Unknown Redis command called from script"
	case err != "":
		return nil, "ERR Wrong number of args calling Redis command from script"
	case spec.Has(NoScript):
		return nil, "ERR This Redis command is not allowed from script"
	case spec.Has(Write) && h.readOnly:
		return nil, "ERR Write commands are not allowed from read-only scripts."
	case spec.Has(Grows) && h.isFull:
		return nil, ErrOOM
	default:
		return spec, ""
	}
}

func (h *scriptHost) Permits(args []string) (bool, error) {
	table := h.call.State.Table
	switch spec, err := table.Lookup(args); {
	case spec == nil:
		return false, errors.New("ERR Invalid command passed to redis.acl_check_cmd()")
	case err != "":
		return false, errors.New("ERR Wrong number of args for redis.acl_check_cmd()")
	default:
		return table.Judge(h.call.caller(), spec, args) == nil, nil
	}
}

// Log writes on the node that answers, so not again when the log is replayed.
func (h *scriptHost) Log(severity int, message string) {
	if h.call.Reply != nil {
		h.call.State.Observer.ScriptLogged(severity, message)
	}
}
