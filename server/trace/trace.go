// Package trace has MONITOR, which shows some of a node's clients what all of them run.
//
// A command is shown as it takes effect, so most lines are posted with the replica locked.
// Nothing is done for a command while nobody monitors.
package trace

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/socket"
)

// Rows returns the command.
func Rows() []local.Row[*Session] {
	return local.Family("server", 0, []local.Row[*Session]{
		{Spec: command.Spec{Name: "monitor", Arity: 1, Flags: local.Admin,
			Summary: "Shows each command that this node's clients run, with no passwords."}, Handle: monitor},
	})
}

// Monitors is the clients of a node that have sent MONITOR. The zero Monitors has none.
type Monitors struct {
	count atomic.Int64

	mu        sync.Mutex
	mailboxes map[*push.Mailbox]struct{}
}

func (m *Monitors) isEmpty() bool { return m.count.Load() == 0 }

func (m *Monitors) add(mailbox *push.Mailbox) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.mailboxes == nil {
		m.mailboxes = map[*push.Mailbox]struct{}{}
	}
	m.mailboxes[mailbox] = struct{}{}
	m.count.Add(1)
}

func (m *Monitors) remove(mailbox *push.Mailbox) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.mailboxes, mailbox)
	m.count.Add(-1)
}

// show posts a command to every monitor. As in Redis, it leaves out those for operators.
func (m *Monitors) show(db int, sender string, spec *command.Spec, args []string) {
	if m.isEmpty() || spec.Has(command.Admin|command.Internal) {
		return
	}
	line := formatLine(time.Now(), db, sender, spec.WithoutSecrets(args))
	m.mu.Lock()
	defer m.mu.Unlock()
	for mailbox := range m.mailboxes {
		mailbox.PostEncoded(line)
	}
}

// Transaction tells whether the connection is running one.
type Transaction interface{ IsOpen() bool }

// Session is one connection, as it monitors and as it is monitored. It is used by that
// connection's goroutine, or while that waits.
type Session struct {
	monitors    *Monitors
	conn        *socket.Conn
	transaction Transaction
	isOn        bool
	// shown is the running script, once it has been shown ahead of its first command.
	shown *command.Call
}

// NewSession returns the Session of a new connection.
func NewSession(monitors *Monitors, conn *socket.Conn, transaction Transaction) *Session {
	return &Session{monitors: monitors, conn: conn, transaction: transaction}
}

func monitor(s *Session, _ []string) command.Error {
	if s.transaction.IsOpen() {
		return "ERR MONITOR isn't allowed for DENY BLOCKING client"
	}
	if !s.isOn { // else Redis gives no reply
		s.isOn = true
		s.monitors.add(s.conn.Mailbox)
		s.conn.Reply.OK()
	}
	return ""
}

// IsOn reports whether the connection is a monitor.
func (s *Session) IsOn() bool { return s.isOn }

// Forbids reports whether the connection is a monitor, and the command is about the data.
func (s *Session) Forbids(spec *command.Spec) bool {
	return s.isOn && !spec.Has(command.Stateless|command.Admin|command.ReadsSubscribers)
}

// Stop makes the connection a monitor no more.
func (s *Session) Stop() {
	if s.isOn {
		s.isOn = false
		s.monitors.remove(s.conn.Mailbox)
	}
}

// Witness returns what must be shown the connection's commands, or nil while nobody monitors.
func (s *Session) Witness() fsm.Witness {
	if s.monitors.isEmpty() {
		return nil
	}
	return s
}

// Answered implements fsm.Witness.
func (s *Session) Answered(db int, call fsm.Call) {
	s.monitors.show(db, s.conn.RemoteAddress(), call.Spec, call.Args)
}

// Ran implements fsm.Witness. It leaves out the command within a guard, since the guard's line has it.
func (s *Session) Ran(call *command.Call) {
	sent := call
	for sent.Parent != nil && !sent.IsQueued() {
		sent = sent.Parent
	}
	if sent != s.shown && !sent.IsRejected() {
		s.monitors.show(sent.Keys.DB, s.conn.RemoteAddress(), sent.Spec, sent.Args)
	}
	if call.IsInScript() && !call.IsRejected() {
		s.monitors.show(call.Keys.DB, "lua", call.Spec, call.Args)
	}
	s.shown = sent
	if call == sent {
		s.shown = nil
	}
}
