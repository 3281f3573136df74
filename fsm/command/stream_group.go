package command

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// subcommandKey is the place of the key of a subcommand that has one.
var subcommandKey = KeySpec{First: 2, Last: 2, Step: 1}

func init() {
	register(streamGroup, []Spec{
		{Name: "xgroup", Arity: -2, Summary: "Manages the consumer groups of streams."},
		{Name: "xgroup|create", Arity: -5, Flags: Write | Grows, Keys: subcommandKey, Access: WriteOnly, Run: xgroupCreate,
			Syntax: "key group (id | $) [MKSTREAM] [ENTRIESREAD count]", Summary: "Adds a group that reads on from an ID."},
		{Name: "xgroup|setid", Arity: -5, Flags: Write, Keys: subcommandKey, Access: WriteOnly, Run: xgroupSetID,
			Syntax: "key group (id | $) [ENTRIESREAD count]", Summary: "Makes a group read on from another ID."},
		{Name: "xgroup|destroy", Arity: 4, Flags: Write, Keys: subcommandKey, Access: WriteOnly, Run: xgroupDestroy,
			Syntax: "key group", Summary: "Removes a group with its consumers and pending entries."},
		{Name: "xgroup|createconsumer", Arity: 5, Flags: Write | Grows, Keys: subcommandKey, Access: WriteOnly, Run: xgroupCreateConsumer,
			Syntax: "key group consumer", Summary: "Adds a consumer to a group."},
		{Name: "xgroup|delconsumer", Arity: 5, Flags: Write, Keys: subcommandKey, Access: WriteOnly, Run: xgroupDelConsumer,
			Syntax: "key group consumer", Summary: "Removes a consumer, and counts the pending entries that go with it."},
		HelpRow("xgroup"),
	})
}

func noKeyOrGroup(key, group string) Error {
	return Errorf("NOGROUP No such key '%s' or consumer group '%s'", key, group)
}

func noGroup(key, group string) Error {
	return Errorf("NOGROUP No such consumer group '%s' for key name '%s'", group, key)
}

// failSubcommand is the syntax error of a subcommand.
func (c *Call) failSubcommand(parent string) {
	c.Failf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", c.Args[1], parent)
}

// groupOptions parses what follows the ID of CREATE or SETID.
func groupOptions(c *Call, canMakeStream bool) (entriesRead int64, makeStream bool) {
	entriesRead = datastructs.UnknownEntriesRead
	for opts := c.options(5); opts.more(); {
		switch option := opts.keyword(); {
		case option == "MKSTREAM" && canMakeStream:
			makeStream = true
		case option == "ENTRIESREAD" && opts.more():
			if entriesRead = c.integer(opts.next()); entriesRead < datastructs.UnknownEntriesRead {
				c.Fail("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			c.failSubcommand("XGROUP")
		}
	}
	return entriesRead, makeStream
}

// managedStream opens the stream that a subcommand names, which must exist.
func managedStream(c *Call, event keyspace.Event) *datastructs.Stream {
	if !c.lookup(c.Args[2], keyspace.Stream.Kind).Exists() {
		c.Fail("ERR The XGROUP subcommand requires the key to exist. " +
			"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")
	}
	return edit(c, keyspace.Stream, c.Args[2], event)
}

// managedGroup is managedStream for a group, which must exist too.
func managedGroup(c *Call, event keyspace.Event) (*datastructs.Stream, datastructs.GroupEditor) {
	stream := managedStream(c, event)
	group, found := stream.EditGroup(c.Args[3])
	if !found {
		c.Fail(noGroup(c.Args[2], c.Args[3]))
	}
	return stream, group
}

func xgroupCreate(c *Call) {
	entriesRead, makeStream := groupOptions(c, true)
	if !makeStream {
		managedStream(c, keyspace.Silent)
	}
	stream := edit(c, keyspace.Stream, c.Args[2], "xgroup-create")
	if len(c.Args) > 8 {
		c.failSubcommand("XGROUP")
	}
	progress := datastructs.GroupProgress{LastID: stream.Counters().LastID, EntriesRead: entriesRead}
	if c.Args[4] != "$" {
		progress.LastID = c.streamID(c.Args[4])
	}
	if _, added := stream.AddGroup(c.Args[3], progress); !added {
		c.Fail("BUSYGROUP Consumer Group name already exists")
	}
	c.Reply.OK()
}

func xgroupSetID(c *Call) {
	entriesRead, _ := groupOptions(c, false)
	stream, group := managedGroup(c, "xgroup-setid")
	if len(c.Args) > 7 {
		c.failSubcommand("XGROUP")
	}
	progress := datastructs.GroupProgress{LastID: stream.Counters().LastID, EntriesRead: entriesRead}
	if c.Args[4] != "$" {
		progress.LastID = c.streamPlace(c.Args[4], 0)
	}
	group.SetProgress(progress)
	c.Reply.OK()
}

func xgroupDestroy(c *Call) {
	c.Reply.Bool01(managedStream(c, "xgroup-destroy").DeleteGroup(c.Args[3]))
}

func xgroupCreateConsumer(c *Call) {
	managedGroup(c, keyspace.Silent)
	c.Reply.Bool01(c.addConsumer(c.Args[2], c.Args[3], c.Args[4]))
}

func xgroupDelConsumer(c *Call) {
	_, group := managedGroup(c, "xgroup-delconsumer")
	c.Reply.Count(group.DeleteConsumer(c.Args[4]))
}
