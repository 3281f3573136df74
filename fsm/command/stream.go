package command

import (
	"iter"
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

const (
	streamGroup = "stream"

	// usualTrimBlocks bounds an approximate trim that states no LIMIT.
	usualTrimBlocks = 100
)

type streamEntry = datastructs.StreamEntry

func init() {
	const trimming = "(MAXLEN [= | ~] count | MINID [= | ~] id) [LIMIT count]"
	register(streamGroup, []Spec{
		{Name: "xadd", Arity: -5, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: xadd,
			Syntax:  "key [NOMKSTREAM] [" + trimming + "] (* | id) field value [field value ...]",
			Summary: "Appends an entry, and can trim the oldest ones."},
		{Name: "xtrim", Arity: -4, Flags: Write, Keys: oneKey, Access: WriteOnly, Run: xtrim,
			Syntax: "key " + trimming, Summary: "Removes the oldest entries. With ~ it removes only whole blocks."},
		{Name: "xdel", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: xdel,
			Syntax: "key id [id ...]", Summary: "Removes entries, and counts those that were there."},
		{Name: "xsetid", Arity: -3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: xsetid,
			Syntax: "key id [ENTRIESADDED count] [MAXDELETEDID id]", Summary: "Sets what a stream remembers of its past entries."},
		{Name: "xlen", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: xlen,
			Syntax: "key", Summary: "Counts the entries."},
		{Name: "xrange", Arity: -4, Keys: oneKey, Run: xrange,
			Syntax: "key (- | id) (+ | id) [COUNT count]", Summary: "Lists the entries between two IDs."},
		{Name: "xrevrange", Arity: -4, Keys: oneKey, Run: xrevrange,
			Syntax: "key (+ | id) (- | id) [COUNT count]", Summary: "Lists the entries between two IDs, newest first."},
	})
}

// streamBlockLen returns how many entries a block of a stream may take.
func (s *Settings) streamBlockLen() int32 {
	if s.streamNodeEntries == 0 {
		return datastructs.StreamBlockLen
	}
	return int32(min(s.streamNodeEntries, datastructs.StreamBlockLen))
}

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	datastructs.StreamTrim
	hasRule, hasLimit bool
}

// take takes one option, if one comes next.
func (t *trimOptions) take(c *Call, opts *options) bool {
	switch {
	case len(opts.rest) < 2:
		return false
	case opts.take("MAXLEN"):
		if t.MaxLen = c.integer(t.threshold(c, opts)); t.MaxLen < 0 {
			c.Fail("ERR The MAXLEN argument must be >= 0.")
		}
	case opts.take("MINID"):
		t.MaxLen, t.MinID = math.MaxInt64, c.streamID(t.threshold(c, opts))
	case opts.take("LIMIT"):
		if t.Limit, t.hasLimit = c.integer(opts.next()), true; t.Limit < 0 {
			c.Fail("ERR The LIMIT argument must be >= 0.")
		}
	default:
		return false
	}
	return true
}

func (t *trimOptions) threshold(c *Call, opts *options) string {
	if t.hasRule {
		c.Fail("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.hasRule = true
	if len(opts.rest) >= 2 && !opts.take("=") {
		t.WholeBlocks = opts.take("~")
	}
	return opts.next()
}

func (t *trimOptions) finish(c *Call, needsRule bool) {
	switch {
	case t.Limit > 0 && !t.hasRule:
		c.Fail("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case needsRule && !t.hasRule:
		c.Fail("ERR syntax error, XTRIM must be called with a trimming strategy")
	case t.hasLimit && !t.WholeBlocks:
		c.Fail("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.WholeBlocks && !t.hasLimit:
		t.Limit = usualTrimBlocks * int64(c.State.Settings.streamBlockLen())
	}
}

func xadd(c *Call) {
	var trim trimOptions
	key, opts, mustExist := c.Args[1], c.options(2), false
	for {
		if opts.take("NOMKSTREAM") {
			mustExist = true
		} else if !trim.take(c, &opts) {
			break
		}
	}
	var wanted newID
	if opts.more() {
		wanted = c.newID(opts.next())
	}
	trim.finish(c, false)
	switch {
	case !opts.more() || len(opts.rest)%2 != 0:
		c.Fail(WrongArity(c.Spec.Name))
	case wanted == newID{}:
		c.Fail("ERR The ID specified in XADD must be greater than 0-0")
	case mustExist && !c.lookup(key, keyspace.Stream.Kind).Exists():
		c.Reply.Null()
		return
	}
	stream := edit(c, keyspace.Stream, key, "xadd")
	id := wanted.after(c, stream.Counters().LastID)
	stream.AppendWithin(c.State.Settings.streamBlockLen(), id, opts.rest)
	if trim.hasRule {
		edit(c, keyspace.Stream, key, "xtrim").Trim(trim.StreamTrim)
	}
	c.replyID(id)
}

func xtrim(c *Call) {
	var trim trimOptions
	opts := c.options(2)
	for trim.take(c, &opts) {
	}
	opts.end()
	trim.finish(c, true)
	c.Reply.Count(edit(c, keyspace.Stream, c.Args[1], "xtrim").Trim(trim.StreamTrim))
}

func xdel(c *Call) {
	if !c.lookup(c.Args[1], keyspace.Stream.Kind).Exists() {
		c.Reply.Count(0)
		return
	}
	stream := edit(c, keyspace.Stream, c.Args[1], "xdel")
	before := stream.Len()
	for _, id := range c.streamIDs(c.Args[2:]) {
		stream.Delete(id)
	}
	c.Reply.Count(before - stream.Len())
}

func xsetid(c *Call) {
	given := datastructs.StreamCounters{LastID: c.streamID(c.Args[2]), Added: -1}
	for opts := c.options(3); opts.more(); {
		switch option, value := opts.keyword(), opts.next(); option {
		case "ENTRIESADDED":
			if given.Added = c.integer(value); given.Added < 0 {
				c.Fail("ERR entries_added must be positive")
			}
		case "MAXDELETEDID":
			if given.MaxDeletedID = c.streamID(value); given.LastID.Before(given.MaxDeletedID) {
				c.Fail("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			c.Fail(ErrSyntax)
		}
	}
	stream := c.existingStream(c.Args[1])
	old := stream.Counters()
	switch top, _ := stream.Last(); {
	case given.LastID.Before(old.MaxDeletedID):
		c.Fail("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case given.LastID.Before(top.ID):
		c.Fail("ERR The ID specified in XSETID is smaller than the target stream top item")
	case given.Added < 0:
		given.Added = old.Added
	case given.Added < int64(stream.Len()):
		c.Fail("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if given.MaxDeletedID.IsZero() {
		given.MaxDeletedID = old.MaxDeletedID
	}
	edit(c, keyspace.Stream, c.Args[1], "xsetid").SetCounters(given)
	c.Reply.OK()
}

// existingStream is read for a stream that must be there.
func (c *Call) existingStream(key string) *datastructs.Stream {
	if !c.lookup(key, keyspace.Stream.Kind).Exists() {
		c.Fail(ErrNoSuchKey)
	}
	return read(c, keyspace.Stream, key)
}

func xlen(c *Call) { c.Reply.Count(read(c, keyspace.Stream, c.Args[1]).Len()) }

func xrange(c *Call) {
	c.replyStreamRange(c.lowID(c.Args[2]), c.highID(c.Args[3]), (*datastructs.Stream).Ascend)
}

func xrevrange(c *Call) {
	c.replyStreamRange(c.lowID(c.Args[3]), c.highID(c.Args[2]), (*datastructs.Stream).Descend)
}

func (c *Call) replyStreamRange(low, high streamID, walk func(*datastructs.Stream, streamID, streamID) iter.Seq[streamEntry]) {
	count := int64(math.MaxInt64)
	for opts := c.options(4); opts.more(); count = c.integer(opts.next()) {
		if !opts.take("COUNT") {
			c.Fail(ErrSyntax)
		}
	}
	if c.lookup(c.Args[1], keyspace.Stream.Kind).Exists() && count <= 0 {
		c.Reply.NullArray()
		return
	}
	c.replyEntries(firstOf(walk(read(c, keyspace.Stream, c.Args[1]), low, high), count))
}

// firstOf returns up to count items.
func firstOf[T any](items iter.Seq[T], count int64) (first []T) {
	if count > 0 {
		items(func(item T) bool {
			first = append(first, item)
			return int64(len(first)) < count
		})
	}
	return first
}

func (c *Call) replyEntries(entries []streamEntry) {
	c.Reply.Array(len(entries))
	for _, entry := range entries {
		c.replyEntry(entry)
	}
}

// replyEntry writes an entry. One with no fields stands for a deleted one.
func (c *Call) replyEntry(entry streamEntry) {
	if !c.Reply.Fits(entry.Bytes()) {
		return
	}
	c.Reply.Array(2)
	c.replyID(entry.ID)
	if entry.Bytes() == 0 {
		c.Reply.NullArray()
		return
	}
	c.Reply.Array(2 * entry.Len())
	for field, value := range entry.Fields() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
}
