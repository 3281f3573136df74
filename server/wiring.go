package server

import (
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/clients"
	"github.com/latchkey-kv/latchkey/server/push"
)

// The parts of a connection reach each other through these methods. Each part declares the
// few that it needs as an interface, and says there what they are for.

func (c *conn) ShowProfile()                 { c.client.ShowProfile() }
func (c *conn) QueuedBytes() int             { return c.transaction.Footprint() }
func (c *conn) LocalAddress() string         { return c.socket.LocalAddress() }
func (c *conn) IsLoggedIn() bool             { return c.login.User() != nil }
func (c *conn) HasUser(name string) bool     { return c.server.users.Current().Named(name) != nil }
func (c *conn) Caller() acl.ID               { return c.login.Caller() }
func (c *conn) SettleLogin(users *acl.Users) { c.login.Settle(users) }
func (c *conn) Tracker() fsm.Tracker         { return c.tracking.Hook() }
func (c *conn) Touches() bool                { return c.client.Touches() }
func (c *conn) Witness() fsm.Witness         { return c.trace.Witness() }

func (c *conn) WaitForCluster(wait func(time.Duration) error) error {
	return c.pipeline.WaitForCluster(wait)
}

func (c *conn) CatchUp() error {
	c.subscriptions.Finish()
	return c.pipeline.CatchUp()
}

func (c *conn) CatchUpUsers() error {
	c.subscriptions.Finish()
	return c.pipeline.CatchUpUsers()
}

// CatchUpToLogIn closes a new connection if the node is cut off. A client that is asking each
// Sentinel in turn gives up at an error, but not at a closed connection. Since this connection
// has done nothing yet, the client is left in no doubt.
func (c *conn) CatchUpToLogIn() error {
	isNew := !c.socket.NeedsLeader.Load()
	err := c.CatchUpUsers()
	if err != nil && isNew && c.server.node.IsCutOff() {
		c.socket.Kill()
	}
	return err
}

func (c *conn) DismissProbe() {
	if !c.socket.NeedsLeader.Load() && !c.pipeline.StaleReads {
		c.socket.Dismiss()
	}
}

func (c *conn) KeepsRights() bool {
	switch {
	case c.login.KeepsRights(c.subscriptions):
		return true
	case c.last.Spec != nil && c.last.Has(command.ChangesUsers):
		c.socket.CloseAfterReplies() // the client may have done this itself, and is owed a reply
	default:
		c.socket.Kill()
	}
	return false
}

func (c *conn) LogDenial(denial *acl.Denial) {
	context := "toplevel"
	if c.transaction.IsOpen() {
		context = "multi"
	}
	c.recorder.Denied(denial, context, 1)
}

func (c *conn) MailboxOf(id int64) (*push.Mailbox, command.Error) {
	other, err := c.server.clients.Find(id)
	if other == nil {
		return nil, err
	}
	return other.Socket.Mailbox, ""
}

func (c *conn) Profile() clients.Profile {
	p := clients.Profile{
		User: c.login.UserName(), IsConfirmed: c.login.IsConfirmed(), DB: c.pipeline.DB, StaleReads: c.pipeline.StaleReads,
		Subscriptions: c.subscriptions.Counts(), Redirection: c.tracking.Redirection(), IsBroadcast: c.tracking.IsBroadcast(), IsMonitor: c.trace.IsOn(),
		WatchedKeys: c.transaction.WatchedKeys(), Calls: c.recorder.OwnCalls, Requests: c.requests, Pipelines: c.pipelines,
	}
	p.Queued, p.QueuedBytes = c.transaction.Size()
	if c.last.Spec != nil {
		p.LastCommand = c.last.Name
	}
	return p
}
