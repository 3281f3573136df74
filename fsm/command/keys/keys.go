package keys

import (
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

const errSameObject command.Error = "ERR source and destination objects are the same"

func del(c *command.Call) { c.Reply.Count(command.CountTrue(c.Args[1:], c.Keys.Delete)) }

func exists(c *command.Call) {
	c.Reply.Count(command.CountTrue(c.Args[1:], func(key string) bool { return c.Find(key).Exists() }))
}

func typeOfKey(c *command.Call) {
	if value := c.Find(c.Args[1]); value.Exists() {
		c.Reply.Status(value.Kind.Name)
	} else {
		c.Reply.Status("none")
	}
}

func matchingKeys(c *command.Call) {
	s := command.NewScan(c, c.Args[1])
	c.Keys.Scan(0, math.MaxInt, func(key string, _ keyspace.Value) { s.Offer(key) })
	c.Reply.Bulks(s.Page)
}

func scanKeys(c *command.Call) {
	s := command.ParseScan(c, 1, true)
	kind := strings.ToLower(resp.Keyword(s.Kind))
	s.Reply(c.Keys.Scan(s.Cursor, s.Count, func(key string, value keyspace.Value) {
		c.Spend(command.VisitSteps)
		if !s.HasKind || value.Kind.Name == kind {
			s.Offer(key)
		}
	}))
}

func randomkey(c *command.Call) { c.Reply.BulkOrNull(c.Keys.Random(c.Random)) }

func rename(c *command.Call) {
	if key, newKey := c.Args[1], c.Args[2]; !c.Keys.Get(key).Exists() {
		c.Fail(command.ErrNoSuchKey)
	} else if key != newKey {
		c.Keys.Rename(key, newKey)
	}
	c.Reply.OK()
}

func renamenx(c *command.Call) {
	key, newKey := c.Args[1], c.Args[2]
	if !c.Keys.Get(key).Exists() {
		c.Fail(command.ErrNoSuchKey)
	}
	free := !c.Keys.Get(newKey).Exists()
	if free {
		c.Keys.Rename(key, newKey)
	}
	c.Reply.Bool01(free)
}

// copyCost counts the whole value, since the next write to either key may copy it all.
func copyCost(c *command.Call) int { return int(c.Keys.Get(c.Args[1]).Bytes("")) / 4 }

func copyKey(c *command.Call) {
	source, destination, db, replace := c.Args[1], c.Args[2], c.Keys.DB, false
	for opts := c.Options(3); opts.More(); {
		switch opts.Keyword() {
		case "DB":
			db = c.Database(opts.Next())
		case "REPLACE":
			replace = true
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	if db == c.Keys.DB && source == destination {
		c.Fail(errSameObject)
	}
	value := c.Find(source)
	possible := value.Exists() && (replace || !existsIn(c, db, destination))
	if possible {
		// The copy shares the source's memory for now, but every snapshot will write it out in full.
		c.CheckWork(value.Bytes(destination))
		c.CheckGrowth(value.Bytes(destination))
		c.Keys.Copy(source, db, destination)
	}
	c.Reply.Bool01(possible)
}

func moveKey(c *command.Call) {
	key, db := c.Args[1], c.Database(c.Args[2])
	if db == c.Keys.DB {
		c.Fail(errSameObject)
	}
	possible := c.Keys.Get(key).Exists() && !existsIn(c, db, key)
	if possible {
		c.Keys.Move(key, db)
	}
	c.Reply.Bool01(possible)
}

func existsIn(c *command.Call, db int, key string) bool {
	view := c.State.Keys.View(db, c.At)
	return view.Get(key).Exists()
}

func dbsize(c *command.Call) {
	keys, _ := c.Keys.Len()
	c.Reply.Count(keys)
}

func flushdb(c *command.Call) {
	checkFlushOptions(c)
	c.State.Keys.Flush(c.Keys.DB)
	c.Reply.OK()
}

func flushall(c *command.Call) {
	checkFlushOptions(c)
	c.State.Keys.FlushAll()
	c.Reply.OK()
}

func checkFlushOptions(c *command.Call) {
	opts := c.Options(1)
	opts.Take("ASYNC", "SYNC")
	opts.End()
}

func swapdb(c *command.Call) {
	for i, err := range [...]command.Error{"ERR invalid first DB index", "ERR invalid second DB index"} {
		if db := c.IntegerOr(c.Args[1+i], err); db != int64(int32(db)) {
			c.Fail(err)
		}
	}
	a, b := c.Database(c.Args[1]), c.Database(c.Args[2])
	if key, found := c.State.Keys.SwapClash(a, b); found {
		c.Failf("ERR the stream of a feed stays in its database, and the other has a key of that name: rename or delete '%s' there", command.Clip(key))
	}
	c.State.Keys.Swap(a, b)
	c.Reply.OK()
}
