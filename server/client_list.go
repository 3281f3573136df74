package server

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	const admin = command.Admin | command.Dangerous
	register("connection", []row{
		{command.Spec{Name: "client|info", Arity: 2,
			Summary: "Describes this connection."}, clientInfo, 0},
		{command.Spec{Name: "client|list", Arity: -2, Flags: admin, Syntax: "[TYPE (NORMAL | MASTER | REPLICA | PUBSUB) | ID id [id ...]]",
			Summary: "Describes this node's connections."}, clientList, 0},
		{command.Spec{Name: "client|kill", Arity: -3, Flags: admin,
			Syntax:  "[ID id] [TYPE (NORMAL | MASTER | REPLICA | PUBSUB)] [USER username] [ADDR address] [LADDR address] [SKIPME (YES | NO)]",
			Summary: "Closes connections to this node."}, clientKill, 0},
	})
}

// profile is what other clients may know of a connection.
type profile struct {
	name, library, libraryVersion, user string
	last                                string
	active                              time.Duration
	db, queued, queuedBytes, buffered   int
	subscriptions                       [pubsub.Kinds]int
	protocol                            resp.Protocol
	redirection                         int64

	confirmed, broadcast, staleReads, noEvict, noTouch bool
}

type sharedProfile struct {
	mu sync.Mutex
	profile
}

func (s *sharedProfile) get() profile {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.profile
}

// showProfile brings the connection's profile up to date.
func (c *conn) showProfile() {
	p := profile{
		name: c.name, library: c.library, libraryVersion: c.libraryVersion, user: c.userName(), confirmed: c.login.confirmed,
		last: c.run.last, active: c.active, db: c.db, queued: -1, buffered: c.parser.Buffered(),
		protocol: c.reply.Protocol, redirection: c.tracking.redirection(),
		broadcast: c.tracking != nil && c.tracking.Broadcast, staleReads: c.staleReads, noEvict: c.noEvict, noTouch: c.noTouch,
	}
	if c.transaction != nil {
		p.queued, p.queuedBytes = c.transaction.count, c.transaction.bytes
	}
	for kind, names := range c.subscriptions {
		p.subscriptions[kind] = len(names)
	}
	c.profile.mu.Lock()
	defer c.profile.mu.Unlock()
	c.profile.profile = p
}

// flag is a name that is shown if something is so.
type flag struct {
	isSet bool
	name  string
}

func raised(flags ...flag) (names []string) {
	for _, f := range flags {
		if f.isSet {
			names = append(names, f.name)
		}
	}
	return names
}

// describe returns a connection's line of CLIENT LIST. Libraries expect each of
// Redis's fields, also those about buffers that a node does not have.
func (s *Server) describe(c *conn) string {
	p := c.profile.get()
	flags := strings.Join(raised(
		flag{c.mailbox.IsSubscribed(), "P"}, flag{p.queued >= 0, "x"}, flag{s.waits.isWaiting(c), "b"},
		flag{p.redirection >= 0, "t"}, flag{p.broadcast, "B"}, flag{p.staleReads, "r"}, flag{p.noEvict, "e"}, flag{p.noTouch, "T"},
	), "")
	unsent := c.Unsent()
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=-1 name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=r "+
		"cmd=%s user=%s redir=%d resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), p.name, time.Since(c.born)/time.Second, (s.now()-p.active)/time.Second,
		cmp.Or(flags, "N"), p.db, p.subscriptions[pubsub.Channel], p.subscriptions[pubsub.Pattern], p.subscriptions[pubsub.Shard],
		p.queued, p.buffered, p.queuedBytes, unsent, p.buffered+p.queuedBytes+unsent,
		cmp.Or(p.last, "NULL"), p.user, p.redirection, p.protocol, p.library, p.libraryVersion)
}

func clientInfo(c *conn, _ []string) command.Error {
	c.showProfile()
	c.reply.Verbatim("txt", c.server.describe(c))
	return ""
}

func clientList(c *conn, args []string) command.Error {
	c.showProfile()
	clients := c.server.clients()
	switch {
	case len(args) == 4 && is(args[2], "TYPE"):
		matches, err := ofType(args[3])
		if err != "" {
			return err
		}
		clients = slices.DeleteFunc(clients, func(other *conn) bool { return !matches(other) })
	case len(args) > 3 && is(args[2], "ID"):
		clients = nil
		for _, arg := range args[3:] {
			id, ok := resp.ParseInt(arg)
			if !ok {
				return "ERR Invalid client ID"
			}
			if err := c.server.checkIsOwn(id); err != "" {
				return err
			}
			if other := c.server.conn(id); other != nil && !slices.Contains(clients, other) {
				clients = append(clients, other)
			}
		}
	case len(args) != 2:
		return command.ErrSyntax
	}
	var lines strings.Builder
	for _, other := range clients {
		lines.WriteString(c.server.describe(other))
	}
	c.reply.Verbatim("txt", lines.String())
	return ""
}

type clientFilter func(*conn) bool

func ofType(name string) (clientFilter, command.Error) {
	switch {
	case is(name, "NORMAL"), is(name, "PUBSUB"):
		return func(c *conn) bool { return c.mailbox.IsSubscribed() == is(name, "PUBSUB") }, ""
	case is(name, "MASTER"), is(name, "REPLICA"), is(name, "SLAVE"):
		return func(*conn) bool { return false }, ""
	}
	return nil, command.Errorf("ERR Unknown client type '%.128s'", name)
}

func clientKill(c *conn, args []string) command.Error {
	options, byAddressAlone := args[2:], len(args) == 3
	if byAddressAlone {
		options = []string{"ADDR", args[2], "SKIPME", "NO"}
	}
	filters := map[string]clientFilter{"SKIPME": func(other *conn) bool { return other != c }}
	for pair := range slices.Chunk(options, 2) {
		if len(pair) < 2 {
			return command.ErrSyntax
		}
		filter, err := c.killFilter(pair[0], pair[1])
		if err != "" {
			return err
		}
		filters[strings.ToUpper(pair[0])] = filter
	}
	victims := c.server.clients()
	for _, matches := range filters {
		victims = slices.DeleteFunc(victims, func(other *conn) bool { return !matches(other) })
	}
	for _, victim := range victims {
		if c.server.forget(victim); victim == c {
			c.closing = true
		} else {
			victim.Kill()
		}
	}
	switch {
	case !byAddressAlone:
		c.reply.Count(len(victims))
	case len(victims) == 0:
		return "ERR No such client"
	default:
		c.reply.OK()
	}
	return ""
}

func (c *conn) killFilter(option, value string) (clientFilter, command.Error) {
	switch {
	case is(option, "ID"):
		id, ok := resp.ParseInt(value)
		if !ok || id < 1 {
			return nil, "ERR client-id should be greater than 0"
		}
		return func(other *conn) bool { return other.id == id }, c.server.checkIsOwn(id)
	case is(option, "TYPE"):
		return ofType(value)
	case is(option, "ADDR"):
		return func(other *conn) bool { return other.socket.RemoteAddr().String() == value }, ""
	case is(option, "LADDR"):
		return func(other *conn) bool { return other.socket.LocalAddr().String() == value }, ""
	case is(option, "USER") && c.server.users.Load().Named(value) == nil:
		return nil, command.Errorf("ERR No such user '%.128s'", value)
	case is(option, "USER"):
		return func(other *conn) bool { return other.profile.get().user == value }, ""
	case is(option, "SKIPME") && (is(value, "YES") || is(value, "NO")):
		return func(other *conn) bool { return other != c || is(value, "NO") }, ""
	}
	return nil, command.ErrSyntax
}
