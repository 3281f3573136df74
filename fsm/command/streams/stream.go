package streams

import (
	"iter"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// usualTrimBlocks bounds an approximate trim that states no LIMIT.
const usualTrimBlocks = 100

type streamEntry = datastructs.StreamEntry

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	datastructs.StreamTrim
	hasRule, hasLimit, hasReferences bool
}

// take takes one option, if one comes next.
func (t *trimOptions) take(c *command.Call, opts *command.Options) bool {
	switch {
	case !t.hasReferences && c.Has(level.Redis8) && takeReferences(opts, &t.References):
		t.hasReferences = true
	case len(opts.Rest) < 2:
		return false
	case opts.Take("MAXLEN"):
		if t.MaxLen = c.Integer(t.threshold(c, opts)); t.MaxLen < 0 {
			c.Fail("ERR The MAXLEN argument must be >= 0.")
		}
	case opts.Take("MINID"):
		t.MaxLen, t.MinID = math.MaxInt64, idArg(c, t.threshold(c, opts))
	case opts.Take("LIMIT"):
		t.Limit, t.hasLimit = c.Integer(opts.Next()), true
		if t.Limit < 0 {
			c.Fail("ERR The LIMIT argument must be >= 0.")
		}
	default:
		return false
	}
	return true
}

func (t *trimOptions) threshold(c *command.Call, opts *command.Options) string {
	if t.hasRule {
		c.Fail("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	t.hasRule = true
	if len(opts.Rest) >= 2 && !opts.Take("=") {
		t.WholeBlocks = opts.Take("~")
	}
	return opts.Next()
}

func (t *trimOptions) finish(c *command.Call, needsRule bool) {
	switch {
	case t.Limit > 0 && !t.hasRule:
		c.Fail("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case needsRule && !t.hasRule:
		c.Fail("ERR syntax error, XTRIM must be called with a trimming strategy")
	case t.hasLimit && !t.WholeBlocks:
		c.Fail("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.WholeBlocks && !t.hasLimit:
		t.Limit = usualTrimBlocks * int64(c.State.Settings.StreamBlockLen())
	}
}

// apply trims the stream at a key, and returns how many entries that removes.
func (t *trimOptions) apply(c *command.Call, key string) int {
	removed, visited := command.Edit(c, keyspace.Stream, key, "xtrim").Trim(t.StreamTrim)
	c.Spend(visited * command.VisitSteps)
	return removed
}

func xadd(c *command.Call) {
	var trim trimOptions
	var sender sender
	key, opts, mustExist := c.Args[1], c.Options(2), false
	for {
		if opts.Take("NOMKSTREAM") {
			mustExist = true
		} else if !trim.take(c, &opts) && !sender.take(c, &opts) {
			break
		}
	}
	var wanted newID
	if opts.More() {
		wanted = parseNewID(c, opts.Next())
		sender.checkID(c, wanted)
	}
	trim.finish(c, false)
	switch {
	case !opts.More() || len(opts.Rest)%2 != 0:
		c.Fail(command.WrongArity(c.Spec.Name))
	case wanted == newID{}:
		c.Fail("ERR The ID specified in XADD must be greater than 0-0")
	case mustExist && !c.Lookup(key, keyspace.Stream.Kind).Exists():
		c.Reply.Null()
		return
	}
	if earlier, isRepeat := sender.findRepeat(c, key, opts.Rest); isRepeat {
		replyID(c, earlier)
		return
	}
	stream := command.Edit(c, keyspace.Stream, key, "xadd")
	id := wanted.after(c, stream.Counters().LastID)
	stream.AppendWithin(c.State.Settings.StreamBlockLen(), id, opts.Rest)
	stream.ForgetExpired(c.UnixNow())
	if sender.producer != "" {
		stream.IssueReceipt(datastructs.Receipt{Producer: sender.producer, Message: sender.message, ID: id})
	}
	if trim.hasRule {
		trim.apply(c, key)
	}
	replyID(c, id)
}

func xtrim(c *command.Call) {
	var trim trimOptions
	opts := c.Options(2)
	for trim.take(c, &opts) {
	}
	opts.End()
	trim.finish(c, true)
	c.Reply.Count(trim.apply(c, c.Args[1]))
}

func xsetid(c *command.Call) {
	given := datastructs.StreamCounters{LastID: idArg(c, c.Args[2]), Added: -1}
	for opts := c.Options(3); opts.More(); {
		switch option, value := opts.Keyword(), opts.Next(); option {
		case "ENTRIESADDED":
			if given.Added = c.Integer(value); given.Added < 0 {
				c.Fail("ERR entries_added must be positive")
			}
		case "MAXDELETEDID":
			if given.MaxDeletedID = idArg(c, value); given.LastID.Before(given.MaxDeletedID) {
				c.Fail("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	stream := existingStream(c, c.Args[1])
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
	command.Edit(c, keyspace.Stream, c.Args[1], "xsetid").SetCounters(given)
	c.Reply.OK()
}

// existingStream is command.Read for a stream that must be there.
func existingStream(c *command.Call, key string) *datastructs.Stream {
	if !c.Lookup(key, keyspace.Stream.Kind).Exists() {
		c.Fail(command.ErrNoSuchKey)
	}
	return command.Read(c, keyspace.Stream, key)
}

func xlen(c *command.Call) { c.Reply.Count(command.Read(c, keyspace.Stream, c.Args[1]).Len()) }

func xrange(c *command.Call) {
	replyStreamRange(c, lowID(c, c.Args[2]), highID(c, c.Args[3]), (*datastructs.Stream).Ascend)
}

func xrevrange(c *command.Call) {
	replyStreamRange(c, lowID(c, c.Args[3]), highID(c, c.Args[2]), (*datastructs.Stream).Descend)
}

func replyStreamRange(c *command.Call, low, high streamID, walk func(*datastructs.Stream, streamID, streamID) iter.Seq[streamEntry]) {
	count := int64(math.MaxInt64)
	for opts := c.Options(4); opts.More(); count = c.Integer(opts.Next()) {
		if !opts.Take("COUNT") {
			c.Fail(command.ErrSyntax)
		}
	}
	if c.Lookup(c.Args[1], keyspace.Stream.Kind).Exists() && count <= 0 {
		c.Reply.NullArray()
		return
	}
	replyFirstEntries(c, walk(command.Read(c, keyspace.Stream, c.Args[1]), low, high), count)
}

// replyFirstEntries replies with up to count entries. It goes through many of them
// twice, to count them first, which takes far less than listing them.
func replyFirstEntries(c *command.Call, entries iter.Seq[streamEntry], count int64) {
	const few = 32
	if count <= few {
		replyEntries(c, firstOf(entries, count))
		return
	}
	n, bytes := 0, 0
	for entry := range entries {
		n, bytes = n+1, bytes+leastEntryBytes(entry)
		if int64(n) == count {
			break
		}
	}
	c.Reply.Array(n)
	c.Reply.Reserve(n, func() int { return bytes })
	for entry := range entries {
		replyEntry(c, entry)
		n--
		if n == 0 {
			break
		}
	}
}

// leastEntryBytes is the least that an entry takes in a reply, besides the framing of its ID.
func leastEntryBytes(entry streamEntry) int {
	return len("*2\r\n0-1*2\r\n") + entry.Bytes() + 2*entry.Len()*len("$\r\n\r\n")
}

// firstOf returns up to count items.
func firstOf[T any](items iter.Seq[T], count int64) (first []T) {
	if count > 0 {
		items(func(item T) bool {
			if len(first) == cap(first) {
				first = slices.Grow(first, len(first)) // append would grow a long slice by only a quarter
			}
			first = append(first, item)
			return int64(len(first)) < count
		})
	}
	return first
}

func replyEntries(c *command.Call, entries []streamEntry) {
	c.Reply.Array(len(entries))
	for _, entry := range entries {
		replyEntry(c, entry)
	}
}

// replyEntry writes an entry, and then any numbers. One with no fields stands for a deleted one.
func replyEntry(c *command.Call, entry streamEntry, numbers ...int64) {
	if !c.Reply.Fits(entry.Bytes()) {
		return
	}
	c.Reply.Array(2 + len(numbers))
	replyID(c, entry.ID)
	if entry.Bytes() == 0 {
		c.Reply.NullArray()
		return
	}
	c.Reply.Array(2 * entry.Len())
	for field, value := range entry.Fields() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
	for _, n := range numbers {
		c.Reply.Int(n)
	}
}
