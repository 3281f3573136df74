package command

import (
	"errors"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

func init() {
	register("generic", []Spec{
		{Name: "dump", Arity: 2, Keys: oneKey, Run: dump,
			Syntax: "key", Summary: "Returns a key's value as a payload that RESTORE takes, here or in Redis."},
		{Name: "restore", Arity: -4, Flags: Write | Grows | Builds | Dangerous, Keys: oneKey, Access: WriteOnly, Run: restore,
			Syntax:  "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds | FREQ frequency]",
			Summary: "Makes a key from a payload of DUMP, from here or from Redis. IDLETIME and FREQ have no effect."},
	})
}

const errBadData Error = "ERR Bad data format"

func dump(c *Call) {
	value := c.find(c.Args[1])
	if !value.Exists() {
		c.Reply.Null()
		return
	}
	if value.Bytes("") > limits.WorkBytes {
		c.exceed(Errorf("ERR the value exceeds DUMP's limit of %d MiB: read it in parts, or use latchkey backup", limits.WorkBytes/limits.MiB))
	}
	c.checkScratch(value.Bytes(""))
	var encoder rdb.Encoder
	describe(value, c.At, &encoder)
	c.Reply.Bulk(encoder.Payload())
}

func restore(c *Call) {
	key, ttl := c.Args[1], c.Args[2]
	replace, form := parseRestoreOptions(c)
	if !replace && c.Keys.Get(key).Exists() {
		c.Fail("BUSYKEY Target key name already exists.")
	}
	if c.integer(ttl) < 0 {
		c.Fail("ERR Invalid TTL value, must be >= 0")
	}
	value, when := c.unpack(c.Args[3]), form.parse(c, ttl, 0)
	switch {
	case ttl == "0":
		c.Keys.Restore(key, value)
	case when <= c.unixNow():
		c.Keys.Delete(key)
	default:
		value.Deadline = c.At.At(when)
		c.Keys.Restore(key, value)
	}
	c.Reply.OK()
}

func parseRestoreOptions(c *Call) (replace bool, form timeForm) {
	form = inMillis
	var idle, frequency bool
	for o := c.options(4); o.more(); {
		switch name := o.keyword(); {
		case name == "REPLACE":
			replace = true
		case name == "ABSTTL":
			form = atMillis
		case name == "IDLETIME" && !frequency:
			if idle = true; c.integer(o.next()) < 0 {
				c.Fail("ERR Invalid IDLETIME value, must be >= 0")
			}
		case name == "FREQ" && !idle:
			frequency = true
			if n := c.integer(o.next()); n < 0 || n > 255 {
				c.Fail("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			c.Fail(ErrSyntax)
		}
	}
	return replace, form
}

// unpack builds the value in a payload, under no key.
func (c *Call) unpack(payload string) keyspace.Value {
	b := builder{c: c}
	var unsupported rdb.Unsupported
	decode, anyVersion := rdb.DecodeAtLevel1, c.State.Level.Has(level.DumpsOfAnyVersion)
	if anyVersion {
		decode = rdb.Decode
	}
	allowed := min(max(c.State.room(), 0), limits.UnpackedBytes)
	err := decode(payload, allowed, &b)
	c.spend(buildSteps(b.value) + len(b.value.Text())/bytesAStep)
	switch {
	case errors.Is(err, rdb.ErrEnvelope):
		c.Fail("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, rdb.ErrTooLarge) && allowed < limits.UnpackedBytes:
		c.exceed(errKeysTooLarge)
	case errors.Is(err, rdb.ErrTooLarge):
		c.exceed(Errorf("ERR the payload unpacks to more than the limit of %d MiB: use latchkey import", limits.UnpackedBytes/limits.MiB))
	case errors.As(err, &unsupported):
		c.Failf("%s: %v", errBadData, unsupported)
	case errors.As(err, new(rdb.UnknownType)) && anyVersion:
		c.Failf("%s: %v", errBadData, err)
	case err != nil || !b.value.Exists():
		c.Fail(errBadData)
	}
	return b.value
}
