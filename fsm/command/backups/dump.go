// Package backups has the commands that copy values out of the store and back into it: DUMP and
// RESTORE for one key, RAFT.RESTORE for a whole backup, and RAFT.FOLLOW for a live Redis.
package backups

import (
	"errors"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const builds = command.Write | command.Grows | command.Builds
	const flags = command.Write | command.Admin | command.Dangerous | command.NoScript
	return slices.Concat(command.Family("generic", []command.Spec{
		{Name: "dump", Arity: 2, Keys: command.OneKey, Cost: dumpCost, Run: dump, Tips: command.RandomReply,
			Syntax: "key", Summary: "Returns a key's value as a payload that RESTORE takes, here or in Redis."},
		{Name: "restore", Arity: -4, Flags: builds | command.Dangerous, Keys: command.OneKey, Access: command.Overwrites, Run: restore,
			Syntax:  "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds | FREQ frequency]",
			Summary: "Makes a key from a payload of DUMP, from here or from Redis."},
	}), command.Family("raft", followRows()), command.Family("raft", []command.Spec{
		// A restore is built aside, a piece at a time, and swapped in by one command.
		// Each step may be repeated, so a client that has lost a reply sends it again.
		{Name: "raft.restore", Arity: -2, Summary: "Loads a backup, as latchkey restore does."},
		command.HelpRow("raft.restore"),
		{Name: "raft.restore|begin", Arity: 4, Flags: flags | command.NotOnShard, Run: beginRestore, Syntax: "name (IFEMPTY | REPLACE | ONEKEY)",
			Summary: "Begins a restore: of an empty cluster, in place of all its data, or of one key beside the others."},
		{Name: "raft.restore|beginslots", Since: 2, Arity: 5, Flags: flags, Run: beginOnShard, Syntax: "name (IFEMPTY | REPLACE | ONEKEY) slots",
			Summary: "Is BEGIN for a shard, which must have exactly those slots, or for ONEKEY at least those. They do not move until END."},
		{Name: "raft.restore|stage", Arity: -5, Flags: flags, Run: stageRestore, Syntax: "name position piece [MORE]",
			Summary: "Adds a chunk of a backup, or with MORE a piece of one that goes on. Positions count from 0."},
		{Name: "raft.restore|check", Since: 2, Arity: 3, Flags: flags, Run: checkRestore, Syntax: "name",
			Summary: "Keeps a restore from being taken for abandoned. Fails if it has ended, or needs an empty cluster and no longer has one."},
		{Name: "raft.restore|commit", Arity: 4, Flags: flags, Run: commitRestore, Syntax: "name pieces",
			Summary: "Swaps in all that was staged, and raises the fencing tokens."},
		{Name: "raft.restore|commitall", Since: 2, Arity: 4, Flags: flags | command.ChangesUsers, Run: commitAll, Syntax: "name pieces",
			Summary: "Is COMMIT, and also replaces the users, settings and feeds with the backup's, which are staged last, with MORE."},
		{Name: "raft.restore|end", Arity: 3, Flags: flags, Run: endRestore, Syntax: "name",
			Summary: "Forgets a restore, and tells whether it was committed."},
		{Name: "raft.backedup", Since: 2, Arity: 2, Flags: flags | command.NoData, Run: noteBackup, Syntax: "milliseconds",
			Summary: "Notes that a backup of that Unix time has been saved, for INFO and the metrics."},
		{Name: "raft.mark", Arity: 2, Flags: flags | command.NoData, Run: mark, Syntax: "name",
			Summary: "Has every node keep its state at this entry for a minute, for RAFT.DIGEST with the same name."},
	}))
}

func dumpCost(c *command.Call) int { return command.BuildSteps(c.Keys.Get(c.Args[1])) / 4 }

func dump(c *command.Call) {
	value := c.Find(c.Args[1])
	if !value.Exists() {
		c.Reply.Null()
		return
	}
	if value.Bytes("") > limits.WorkBytes {
		c.Exceed(command.Errorf("ERR the value exceeds DUMP's limit of %d MiB: read it in parts, or use latchkey backup", limits.WorkBytes/limits.MiB))
	}
	c.CheckScratch(value.Bytes(""))
	var encoder rdb.Encoder
	value.Describe(c.At, &encoder)
	c.Reply.Bulk(encoder.Payload())
}

func restore(c *command.Call) {
	key, ttl := c.Args[1], c.Args[2]
	options := parseRestoreOptions(c)
	if !options.replace && c.Keys.Get(key).Exists() {
		c.Fail("BUSYKEY Target key name already exists.")
	}
	if c.Integer(ttl) < 0 {
		c.Fail("ERR Invalid TTL value, must be >= 0")
	}
	value, when := unpack(c, c.Args[3]), options.form.Parse(c, ttl, 0)
	switch {
	case ttl == "0":
		c.Keys.Restore(key, value)
		options.noteUse(c, key)
	case c.HasNoTimeLeft(when):
		c.Keys.Delete(key)
	default:
		value.Deadline = c.At.At(when)
		c.Keys.Restore(key, value)
		options.noteUse(c, key)
	}
	c.Reply.OK()
}

type restoreOptions struct {
	replace bool
	form    command.TimeForm
	// These are -1 unless they are given.
	idleSeconds, frequency int64
}

func parseRestoreOptions(c *command.Call) restoreOptions {
	options := restoreOptions{form: command.InMillis, idleSeconds: -1, frequency: -1}
	for o := c.Options(4); o.More(); {
		switch name := o.Keyword(); {
		case name == "REPLACE":
			options.replace = true
		case name == "ABSTTL":
			options.form = command.AtMillis
		case name == "IDLETIME" && options.frequency < 0:
			if options.idleSeconds = c.Integer(o.Next()); options.idleSeconds < 0 {
				c.Fail("ERR Invalid IDLETIME value, must be >= 0")
			}
		case name == "FREQ" && options.idleSeconds < 0:
			if options.frequency = c.Integer(o.Next()); options.frequency < 0 || options.frequency > 255 {
				c.Fail("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	return options
}

// noteUse comes after the key's event, which counts as a use.
func (o restoreOptions) noteUse(c *command.Call, key string) {
	usage, db, now := c.State.Observer.Usage(), c.Keys.DB, c.At.Now
	if o.idleSeconds >= 0 {
		c.State.InTurn(func(key string) { usage.SetIdleSeconds(keyspace.Name{DB: db, Key: key}, o.idleSeconds, now) }, key)
	} else if o.frequency >= 0 {
		c.State.InTurn(func(key string) { usage.SetFrequency(keyspace.Name{DB: db, Key: key}, o.frequency, now) }, key)
	}
}

// unpack builds the value in a payload, under no key.
func unpack(c *command.Call, payload string) keyspace.Value {
	b := wholeBuilder{builder: builder{c: c}}
	var unsupported rdb.Unsupported
	decode, anyVersion := rdb.DecodeAtLevel1, c.State.Level.Has(level.DumpsOfAnyVersion)
	if anyVersion {
		decode = rdb.Decode
	}
	allowed := min(max(c.State.Room(), 0), limits.UnpackedBytes)
	err := decode(payload, allowed, &b)
	b.finish()
	c.Spend(command.BuildSteps(b.value) + len(b.value.Text())/command.BytesAStep)
	switch {
	case errors.Is(err, rdb.ErrEnvelope):
		c.Fail("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, rdb.ErrTooLarge) && allowed < limits.UnpackedBytes:
		c.Exceed(command.ErrKeysTooLarge)
	case errors.Is(err, rdb.ErrTooLarge):
		c.Exceed(command.Errorf("ERR the payload unpacks to more than the limit of %d MiB: use latchkey import", limits.UnpackedBytes/limits.MiB))
	case errors.As(err, &unsupported):
		c.Failf("%s: %v", command.ErrBadData, unsupported)
	case errors.As(err, new(rdb.UnknownType)) && anyVersion:
		c.Failf("%s: %v", command.ErrBadData, err)
	case err != nil || !b.value.Exists():
		c.Fail(command.ErrBadData)
	}
	return b.value
}
