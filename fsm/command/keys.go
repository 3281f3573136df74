package command

import (
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	firstTwoKeys := KeySpec{First: 1, Last: 2, Step: 1}
	register("generic", []Spec{
		{Name: "del", Arity: -2, Flags: Write, Keys: allKeys, Access: WriteOnly, Run: del,
			Syntax: "key [key ...]", Summary: "Removes keys, and counts those that were there. Large values are freed in the background."},
		{Name: "unlink", Arity: -2, Flags: Write | Fast, Keys: allKeys, Access: WriteOnly, Run: del,
			Syntax: "key [key ...]", Summary: "Does what DEL does."},
		{Name: "exists", Arity: -2, Flags: Fast, Keys: allKeys, Access: MetadataOnly, Run: exists,
			Syntax: "key [key ...]", Summary: "Counts the keys that are there."},
		{Name: "touch", Arity: -2, Flags: Fast, Keys: allKeys, Access: MetadataOnly, Run: exists,
			Syntax: "key [key ...]", Summary: "Does what EXISTS does: no time of last use is kept."},
		{Name: "type", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: typeOfKey,
			Syntax: "key", Summary: "Names the type of a key's value."},
		{Name: "keys", Arity: 2, Flags: Dangerous, Run: matchingKeys,
			Syntax: "pattern", Summary: "Lists all the keys that match a pattern."},
		{Name: "scan", Arity: -2, Run: scanKeys,
			Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Walks the keys, a page at a time."},
		{Name: "randomkey", Arity: 1, Run: randomkey,
			Summary: "Draws a key at random."},
		{Name: "rename", Arity: 3, Flags: Write, Keys: firstTwoKeys, Access: MoveFromFirst, Run: rename,
			Syntax: "key newkey", Summary: "Gives a key another name, whatever that name held."},
		{Name: "renamenx", Arity: 3, Flags: Write | Fast, Keys: firstTwoKeys, Access: MoveFromFirst, Run: renamenx,
			Syntax: "key newkey", Summary: "Gives a key another name, if that is free."},
		{Name: "copy", Arity: -3, Flags: Write | Grows | Builds, Keys: firstTwoKeys, Access: CopyFromFirst, Run: copyKey,
			Syntax: "source destination [DB db] [REPLACE]", Summary: "Copies a value, with its deadline, to another key."},
		{Name: "move", Arity: 3, Flags: Write | Fast, Keys: oneKey, Run: moveKey,
			Syntax: "key db", Summary: "Moves a key to another database, if its name is free there."},
	})
	register("server", []Spec{
		{Name: "dbsize", Arity: 1, Flags: Fast, Category: CategoryKeyspace, Run: dbsize,
			Summary: "Counts the keys in the database."},
		{Name: "flushdb", Arity: -1, Flags: Write | Dangerous, Category: CategoryKeyspace, Run: flushdb,
			Syntax: "[ASYNC | SYNC]", Summary: "Empties the database. Its memory is freed in the background, with either option."},
		{Name: "flushall", Arity: -1, Flags: Write | Dangerous, Category: CategoryKeyspace, Run: flushall,
			Syntax: "[ASYNC | SYNC]", Summary: "Empties every database. Their memory is freed in the background, with either option."},
		{Name: "swapdb", Arity: 3, Flags: Write | Fast | Dangerous, Category: CategoryKeyspace, Run: swapdb,
			Syntax: "db db", Summary: "Exchanges the contents of two databases."},
	})
}

const errSameObject Error = "ERR source and destination objects are the same"

func del(c *Call) {
	deleted := 0
	for _, key := range c.Args[1:] {
		if c.Keys.Delete(key) {
			deleted++
		}
	}
	c.Reply.Count(deleted)
}

func exists(c *Call) {
	found := 0
	for _, key := range c.Args[1:] {
		if c.find(key).Exists() {
			found++
		}
	}
	c.Reply.Count(found)
}

func typeOfKey(c *Call) {
	if value := c.find(c.Args[1]); value.Exists() {
		c.Reply.Status(value.Kind.Name)
	} else {
		c.Reply.Status("none")
	}
}

func matchingKeys(c *Call) {
	s := &scan{call: c, pattern: c.pattern(c.Args[1])}
	c.Keys.Scan(0, math.MaxInt, func(key string, _ keyspace.Value) { s.offer(key) })
	c.Reply.Bulks(s.page)
}

func scanKeys(c *Call) {
	s := c.scan(1)
	kind := strings.ToLower(keyword(s.kind))
	s.reply(c, c.Keys.Scan(s.cursor, s.count, func(key string, value keyspace.Value) {
		if c.spend(visitSteps); !s.hasKind || value.Kind.Name == kind {
			s.offer(key)
		}
	}))
}

func randomkey(c *Call) { c.Reply.BulkOrNull(c.Keys.Random(c.Random)) }

func rename(c *Call) {
	if key, newKey := c.Args[1], c.Args[2]; !c.Keys.Get(key).Exists() {
		c.Fail(ErrNoSuchKey)
	} else if key != newKey {
		c.Keys.Rename(key, newKey)
	}
	c.Reply.OK()
}

func renamenx(c *Call) {
	key, newKey := c.Args[1], c.Args[2]
	if !c.Keys.Get(key).Exists() {
		c.Fail(ErrNoSuchKey)
	}
	free := !c.Keys.Get(newKey).Exists()
	if free {
		c.Keys.Rename(key, newKey)
	}
	c.Reply.Bool01(free)
}

func copyKey(c *Call) {
	source, destination, db, replace := c.Args[1], c.Args[2], c.Keys.DB, false
	for opts := c.options(3); opts.more(); {
		switch opts.keyword() {
		case "DB":
			db = c.database(opts.next())
		case "REPLACE":
			replace = true
		default:
			c.Fail(ErrSyntax)
		}
	}
	if db == c.Keys.DB && source == destination {
		c.Fail(errSameObject)
	}
	value := c.Keys.Get(source)
	possible := value.Exists() && (replace || !c.existsIn(db, destination))
	if possible {
		// The copy shares its memory for now, but every snapshot will spell it out.
		c.checkWork(value.Bytes(destination))
		c.checkGrowth(value.Bytes(destination))
		c.Keys.Copy(source, db, destination)
	}
	c.Reply.Bool01(possible)
}

func moveKey(c *Call) {
	key, db := c.Args[1], c.database(c.Args[2])
	if db == c.Keys.DB {
		c.Fail(errSameObject)
	}
	possible := c.Keys.Get(key).Exists() && !c.existsIn(db, key)
	if possible {
		c.Keys.Move(key, db)
	}
	c.Reply.Bool01(possible)
}

func (c *Call) existsIn(db int, key string) bool {
	view := c.State.Keys.View(db, c.At)
	return view.Get(key).Exists()
}

// checkWork refuses a command that would go through, or build, too many bytes.
func (c *Call) checkWork(bytes int64) {
	if bytes > limits.WorkBytes {
		c.exceed(Errorf("ERR %s would exceed the limit of %d MiB of data for one command: work on less at a time",
			c.Spec.Title(), limits.WorkBytes/limits.MiB))
	}
}

func dbsize(c *Call) {
	keys, _ := c.Keys.Len()
	c.Reply.Count(keys)
}

func flushdb(c *Call) {
	checkFlushOptions(c)
	c.State.Keys.Flush(c.Keys.DB)
	c.Reply.OK()
}

func flushall(c *Call) {
	checkFlushOptions(c)
	for db := range limits.Databases {
		c.State.Keys.Flush(db)
	}
	c.Reply.OK()
}

func checkFlushOptions(c *Call) {
	opts := c.options(1)
	_ = opts.take("ASYNC") || opts.take("SYNC")
	opts.end()
}

func swapdb(c *Call) {
	for i, err := range [...]Error{"ERR invalid first DB index", "ERR invalid second DB index"} {
		if db := c.integerOr(c.Args[1+i], err); db != int64(int32(db)) {
			c.Fail(err)
		}
	}
	c.State.Keys.Swap(c.database(c.Args[1]), c.database(c.Args[2]))
	c.Reply.OK()
}
