package streams

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

func noKeyOrGroup(c *command.Call, key, group string) command.Error {
	return command.Errorf("NOGROUP No such key '%s' or consumer group '%s'", c.Table.UpToNUL(key), c.Table.UpToNUL(group))
}

func noGroup(c *command.Call, key, group string) command.Error {
	return command.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", c.Table.UpToNUL(group), c.Table.UpToNUL(key))
}

// groupOptions parses what follows the ID of CREATE or SETID.
func groupOptions(c *command.Call, canMakeStream bool) (entriesRead int64, makeStream bool) {
	entriesRead = datastructs.UnknownEntriesRead
	for opts := c.Options(5); opts.More(); {
		switch option := opts.Keyword(); {
		case option == "MKSTREAM" && canMakeStream:
			makeStream = true
		case option == "ENTRIESREAD" && opts.More():
			if entriesRead = c.Integer(opts.Next()); entriesRead < datastructs.UnknownEntriesRead {
				c.Fail("ERR value for ENTRIESREAD must be positive or -1")
			}
		default:
			c.FailSubcommand()
		}
	}
	return entriesRead, makeStream
}

// progressAtEnd is the progress of a group that has read the whole stream, and is said to have read so many entries.
func progressAtEnd(c *command.Call, stream *datastructs.Stream, entriesRead int64) datastructs.GroupProgress {
	counters := stream.Counters()
	if c.Has(level.Redis8) {
		entriesRead = min(entriesRead, counters.Added)
	}
	return datastructs.GroupProgress{LastID: counters.LastID, EntriesRead: entriesRead}
}

// managedStream opens the stream that a subcommand names, which must exist.
func managedStream(c *command.Call, event keyspace.Event) *datastructs.Stream {
	if !c.Lookup(c.Args[2], keyspace.Stream.Kind).Exists() {
		c.Fail("ERR The XGROUP subcommand requires the key to exist. " +
			"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically.")
	}
	return command.Edit(c, keyspace.Stream, c.Args[2], event)
}

// managedGroup is managedStream for a group, which must exist too.
func managedGroup(c *command.Call, event keyspace.Event) (*datastructs.Stream, datastructs.GroupEditor) {
	stream := managedStream(c, event)
	group, found := stream.EditGroup(c.Args[3])
	if !found {
		c.Fail(noGroup(c, c.Args[2], c.Args[3]))
	}
	return stream, group
}

func xgroupCreate(c *command.Call) {
	entriesRead, makeStream := groupOptions(c, true)
	if !makeStream {
		managedStream(c, keyspace.Silent)
	}
	stream := command.Edit(c, keyspace.Stream, c.Args[2], "xgroup-create")
	if len(c.Args) > 8 {
		c.FailSubcommand()
	}
	progress := progressAtEnd(c, stream, entriesRead)
	if c.Args[4] != "$" {
		progress.LastID = idArg(c, c.Args[4])
	}
	if _, added := stream.AddGroup(c.Args[3], progress); !added {
		c.Fail("BUSYGROUP Consumer Group name already exists")
	}
	c.Reply.OK()
}

func xgroupSetID(c *command.Call) {
	entriesRead, _ := groupOptions(c, false)
	stream, group := managedGroup(c, "xgroup-setid")
	if len(c.Args) > 7 {
		c.FailSubcommand()
	}
	progress := progressAtEnd(c, stream, entriesRead)
	if c.Args[4] != "$" {
		progress.LastID = placeArg(c, c.Args[4], 0)
	}
	group.SetProgress(progress)
	c.Reply.OK()
}

func xgroupDestroy(c *command.Call) {
	c.Reply.Bool01(managedStream(c, "xgroup-destroy").DeleteGroup(c.Args[3]))
}

func xgroupCreateConsumer(c *command.Call) {
	managedGroup(c, keyspace.Silent)
	c.Reply.Bool01(addConsumer(c, c.Args[2], c.Args[3], c.Args[4]))
}

func xgroupDelConsumer(c *command.Call) {
	_, group := managedGroup(c, "xgroup-delconsumer")
	c.Reply.Count(group.DeleteConsumer(c.Args[4]))
}
