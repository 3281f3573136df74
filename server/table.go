package server

import (
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/admin"
	"github.com/latchkey-kv/latchkey/server/auth"
	"github.com/latchkey-kv/latchkey/server/clients"
	"github.com/latchkey-kv/latchkey/server/info"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/sentinel"
	"github.com/latchkey-kv/latchkey/server/subscription"
	"github.com/latchkey-kv/latchkey/server/topology"
	"github.com/latchkey-kv/latchkey/server/trace"
	"github.com/latchkey-kv/latchkey/server/transaction"
)

// rows lists every command that a node answers by itself, with the part of a connection that does so.
func rows() []local.Row[*conn] {
	return slices.Concat(
		sessionRows(),
		local.Bind(auth.Rows(), func(c *conn) *auth.Login { return c.login }),
		local.Bind(clients.Rows(), func(c *conn) *clients.Client { return c.client }),
		local.Bind(transaction.Rows(), func(c *conn) *transaction.State { return c.transaction }),
		local.Bind(subscription.Rows(), func(c *conn) *subscription.Set { return c.subscriptions }),
		local.Bind(push.Rows(), func(c *conn) *push.Tracking { return c.tracking }),
		local.Bind(trace.Rows(), func(c *conn) *trace.Session { return c.trace }),
		local.Bind(admin.Rows(), func(c *conn) *admin.Session { return c.admin }),
		local.Bind(topology.Rows(), (*conn).topology),
		local.Bind(info.Rows(), func(c *conn) info.Session {
			return info.Session{Sources: c.server.sources, Reply: c.reply, Conn: c}
		}),
		local.Bind(sentinel.Rows(), func(c *conn) sentinel.Session {
			s := c.server
			return sentinel.Session{Stopping: s.ctx, Node: s.node, Names: &s.masterNames, IsAddressGuessed: s.config.IsAddressGuessed, Conn: c, Reply: c.reply}
		}),
	)
}

// commands builds the table once. It never changes, so all the servers of a process share it.
var commands = sync.OnceValues(func() (*local.Table, map[string]local.Handler[*conn]) { return local.NewTable(rows()) })

// Table returns every command that a client can send.
func Table() *command.Table {
	table, _ := commands()
	return table.Table
}
