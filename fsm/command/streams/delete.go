package streams

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// What XDELEX and XACKDEL answer for each ID.
const (
	notFound        = -1
	deleted         = 1
	stillReferenced = 2
)

// groupLookupBytes is what it counts as, against the limit on a command's work, to ask a group about an ID.
const groupLookupBytes = 32

func xdel(c *command.Call) {
	if !c.Lookup(c.Args[1], keyspace.Stream.Kind).Exists() {
		c.Reply.Count(0)
		return
	}
	stream := command.Edit(c, keyspace.Stream, c.Args[1], "xdel")
	c.Reply.Count(command.CountTrue(idArgs(c, c.Args[2:]), stream.Delete))
}

// takeReferences takes the option that says what a removal has to do with groups, if that comes next.
func takeReferences(opts *command.Options, references *datastructs.References) bool {
	switch {
	case opts.Take("KEEPREF"):
		*references = datastructs.KeepReferences
	case opts.Take("DELREF"):
		*references = datastructs.DeleteReferences
	case opts.Take("ACKED"):
		*references = datastructs.SpareReferenced
	default:
		return false
	}
	return true
}

// takeIDs takes a count, and that many arguments. It has a command's own errors for a bad count, and for too few.
func takeIDs(c *command.Call, opts *command.Options, errCount, errTooFew command.Error) (ids []string) {
	count := c.AtLeast(1, opts.Next(), errCount)
	if count > int64(len(opts.Rest)) {
		c.Fail(errTooFew)
	}
	ids, opts.Rest = opts.Rest[:count], opts.Rest[count:]
	return ids
}

// deletion is the request of XDELEX or XACKDEL.
type deletion struct {
	references datastructs.References
	ids        []string
}

func parseDeletion(c *command.Call, from int) (q deletion) {
	hasReferences := false
	for opts := c.Options(from); opts.More(); {
		switch {
		case !hasReferences && takeReferences(&opts, &q.references):
			hasReferences = true
		case opts.Take("IDS"):
			q.ids = takeIDs(c, &opts, "ERR Number of IDs must be a positive integer", "ERR The `numids` parameter must match the number of arguments")
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	if q.ids == nil {
		c.Fail("ERR IDS option is required")
	}
	return q
}

func (q deletion) replyNotFound(c *command.Call) {
	c.Reply.Array(len(q.ids))
	for range q.ids {
		c.Reply.Int(notFound)
	}
}

// run deletes the entries that admit lets through. It answers absent for one that is gone already.
func (q deletion) run(c *command.Call, admit func(*datastructs.Stream, streamID) bool, absent int64) {
	ids := idArgs(c, q.ids)
	// Changes to groups are not announced, so the entries go afterwards, in an edit of their own.
	stream := command.Edit(c, keyspace.Stream, c.Args[1], keyspace.Silent)
	if q.references != datastructs.KeepReferences {
		lookups := len(ids) * stream.GroupCount()
		c.CheckWork(int64(lookups) * groupLookupBytes)
		c.Spend(lookups * command.VisitSteps)
	}
	results := make([]int64, len(ids))
	for i, id := range ids {
		switch {
		case !admit(stream, id):
			results[i] = notFound
		case q.references == datastructs.SpareReferenced && stream.IsReferenced(id):
			results[i] = stillReferenced
		case q.references == datastructs.DeleteReferences:
			stream.DeleteReferences(id)
			fallthrough
		default:
			results[i] = deleted
		}
	}
	stream = command.Edit(c, keyspace.Stream, c.Args[1], "xdel")
	c.Reply.Array(len(ids))
	for i, result := range results {
		if result == deleted && !stream.Delete(ids[i]) {
			result = absent
		}
		c.Reply.Int(result)
	}
}

func xdelex(c *command.Call) {
	exists := c.Lookup(c.Args[1], keyspace.Stream.Kind).Exists()
	if q := parseDeletion(c, 2); exists {
		q.run(c, func(*datastructs.Stream, streamID) bool { return true }, notFound)
	} else {
		q.replyNotFound(c)
	}
}

func xackdel(c *command.Call) {
	exists := command.Read(c, keyspace.Stream, c.Args[1]).Group(c.Args[2]) != nil
	acknowledge := func(stream *datastructs.Stream, id streamID) bool {
		group, _ := stream.EditGroup(c.Args[2])
		return group.DeletePending(id)
	}
	if q := parseDeletion(c, 3); exists {
		q.run(c, acknowledge, deleted)
	} else {
		q.replyNotFound(c)
	}
}
