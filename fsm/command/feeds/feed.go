// Package feeds has the FEED commands. They parse and reply, and package keyspace does the rest.
package feeds

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

const defaultMaxLen = 100_000

// Rows returns the rows of the family. A feed shows its readers keys that they may have no
// right to, so only an operator may make one.
func Rows() []command.Spec {
	const changes = command.Write | command.Admin | command.NoScript
	return command.Family("feed", []command.Spec{
		{Name: "feed.create", Since: 2, Arity: -2, Flags: changes | command.Grows, Keys: command.OneKey, Access: command.WriteOnly, Prefixes: prefixOf, Run: create,
			Syntax: "key [PREFIX prefix] [EVENTS names] [MAXLEN length] [VALUES]", Summary: "Has each change to some keys appended to the stream at a key."},
		{Name: "feed.drop", Since: 2, Arity: 2, Flags: changes, Keys: command.OneKey, Access: command.WriteOnly, Run: drop,
			Syntax: "key", Summary: "Ends the feed of a stream, and leaves the stream."},
		{Name: "feed.list", Since: 2, Arity: 1, Category: command.CategoryStream, Run: list,
			Summary: "Describes the feeds of all databases."},
	})
}

func prefixOf(args []string) []string {
	for i := 2; i < len(args)-1; i++ {
		switch resp.Keyword(args[i]) {
		case "PREFIX":
			return []string{args[i+1]}
		case "EVENTS", "MAXLEN":
			i++
		}
	}
	return []string{""}
}

func create(c *command.Call) {
	f := keyspace.Feed{DB: c.Keys.DB, Stream: feedText(c, "stream's name", c.Args[1]), MaxLen: defaultMaxLen}
	for option, value := range c.NamedOptions(2, "VALUES", "PREFIX", "EVENTS", "MAXLEN", "VALUES") {
		switch option {
		case "PREFIX":
			f.Prefix = feedText(c, "prefix", value)
		case "EVENTS":
			f.Events = parseEvents(c, value)
		case "MAXLEN":
			f.MaxLen = c.AtLeast(1, value, "ERR MAXLEN must be a whole number of entries, at least 1")
		default:
			f.HasValues = true
		}
	}
	c.Lookup(f.Stream, keyspace.Stream.Kind)
	c.FailOn(c.State.Keys.AddFeed(f, c.At))
	c.Reply.OK()
}

func feedText(c *command.Call, what, arg string) string {
	if len(arg) > limits.FeedTextBytes {
		c.Failf("ERR a feed's %s must be at most %d bytes long", what, limits.FeedTextBytes)
	}
	return arg
}

// parseEvents returns the events of a list with commas, sorted and each once.
func parseEvents(c *command.Call, names string) (events []keyspace.Event) {
	for name := range strings.SplitSeq(names, ",") {
		name = strings.Trim(name, command.CSpaces)
		i := slices.IndexFunc(keyspace.KeyEvents, func(e keyspace.Event) bool { return strings.EqualFold(string(e), name) })
		if i < 0 {
			c.Failf("ERR there is no event '%s': EVENTS takes names with commas between them, as keyspace notifications give them, such as set,del,expired", command.Clip(name))
		}
		if !slices.Contains(events, keyspace.KeyEvents[i]) {
			events = append(events, keyspace.KeyEvents[i])
		}
	}
	slices.Sort(events)
	return events
}

func drop(c *command.Call) { c.Reply.Bool01(c.State.Keys.DropFeed(c.Keys.DB, c.Args[1])) }

func list(c *command.Call) {
	feeds := slices.DeleteFunc(slices.Clone(c.State.Keys.Feeds()), func(f keyspace.Feed) bool { return !c.MayRead(f.Stream) })
	c.Reply.Array(len(feeds))
	for _, f := range feeds {
		c.Reply.Map(7)
		c.Reply.Field("stream").Bulk(f.Stream)
		c.Reply.Field("db").Count(f.DB)
		c.Reply.Field("prefix").Bulk(f.Prefix)
		c.Reply.Field("events").Array(len(f.Events))
		for _, event := range f.Events {
			c.Reply.Bulk(string(event))
		}
		c.Reply.Field("maxlen").Int(f.MaxLen)
		c.Reply.Field("values").Bool01(f.HasValues)
		c.Reply.Field("seq").Int(f.Seq)
	}
}
