package clients

import (
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

func clientInfo(c *Client, _ []string) command.Error {
	c.ShowProfile()
	c.reply.Verbatim("txt", c.line())
	return ""
}

func clientList(c *Client, args []string) command.Error {
	c.ShowProfile()
	clients := c.registry.All()
	switch {
	case len(args) == 4 && local.Is(args[2], "TYPE"):
		matches, err := ofType(args[3])
		if err != "" {
			return err
		}
		clients = slices.DeleteFunc(clients, func(other *Client) bool { return !matches(other) })
	case len(args) > 3 && local.Is(args[2], "ID"):
		clients = nil
		for _, arg := range args[3:] {
			id, ok := resp.ParseInt(arg)
			if !ok {
				return "ERR Invalid client ID"
			}
			other, err := c.registry.Find(id)
			if err != "" {
				return err
			}
			if other != nil && !slices.Contains(clients, other) {
				clients = append(clients, other)
			}
		}
	case len(args) != 2:
		return command.ErrSyntax
	}
	var lines strings.Builder
	for _, other := range clients {
		lines.WriteString(other.line())
	}
	c.reply.Verbatim("txt", lines.String())
	return ""
}

type clientFilter func(*Client) bool

func ofType(name string) (clientFilter, command.Error) {
	switch {
	case local.Is(name, "NORMAL"), local.Is(name, "PUBSUB"):
		return func(c *Client) bool { return c.Socket.Mailbox.IsSubscribed() == local.Is(name, "PUBSUB") }, ""
	case local.Is(name, "MASTER"), local.Is(name, "REPLICA"), local.Is(name, "SLAVE"):
		return func(*Client) bool { return false }, ""
	}
	return nil, command.Errorf("ERR Unknown client type '%.128s'", name)
}

func clientKill(c *Client, args []string) command.Error {
	options, byAddressAlone := args[2:], len(args) == 3
	if byAddressAlone {
		options = []string{"ADDR", args[2], "SKIPME", "NO"}
	}
	filters := map[string]clientFilter{"SKIPME": func(other *Client) bool { return other != c }}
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
	victims := c.registry.All()
	for _, matches := range filters {
		victims = slices.DeleteFunc(victims, func(other *Client) bool { return !matches(other) })
	}
	for _, victim := range victims {
		c.registry.Remove(victim)
		if victim == c {
			c.Socket.CloseAfterReplies()
		} else {
			victim.Socket.Kill()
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

func (c *Client) killFilter(option, value string) (clientFilter, command.Error) {
	switch {
	case local.Is(option, "ID"):
		id, ok := resp.ParseInt(value)
		if !ok || id < 1 {
			return nil, "ERR client-id should be greater than 0"
		}
		_, err := c.registry.Find(id)
		return func(other *Client) bool { return other.ID == id }, err
	case local.Is(option, "MAXAGE"):
		seconds, ok := resp.ParseInt(value)
		if !ok {
			return nil, "ERR maxage is not an integer or out of range"
		}
		if seconds < 1 {
			return nil, "ERR maxage should be greater than 0"
		}
		return func(other *Client) bool { return int64(time.Since(other.born)/time.Second) >= seconds }, ""
	case local.Is(option, "TYPE"):
		return ofType(value)
	case local.Is(option, "ADDR"):
		return func(other *Client) bool { return other.Address() == value }, ""
	case local.Is(option, "LADDR"):
		return func(other *Client) bool { return other.Socket.LocalAddress() == value }, ""
	case local.Is(option, "USER") && !c.session.HasUser(value):
		return nil, command.Errorf("ERR No such user '%.128s'", value)
	case local.Is(option, "USER"):
		return func(other *Client) bool { return other.Profile().User == value }, ""
	case local.Is(option, "SKIPME") && (local.Is(value, "YES") || local.Is(value, "NO")):
		return func(other *Client) bool { return other != c || local.Is(value, "NO") }, ""
	}
	return nil, command.ErrSyntax
}
