package streams

import (
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

type streamID = datastructs.StreamID

const (
	errStreamID command.Error = "ERR Invalid stream ID specified as stream command argument"

	longestStreamID = 127
)

// parseStreamID reads "millis-seq", or "millis" with the Seq that is given.
func parseStreamID(arg string, usualSeq uint64) (id streamID, ok bool) {
	if len(arg) > longestStreamID {
		return id, false
	}
	millis, seq, hasSeq := strings.Cut(arg, "-")
	id.Seq = usualSeq
	if id.Millis, ok = parseIDPart(millis); ok && hasSeq {
		id.Seq, ok = parseIDPart(seq)
	}
	return id, ok
}

func parseIDPart(digits string) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimLeft(digits, command.CSpaces), "+"), 10, 64)
	return n, err == nil
}

// idArg parses an argument that must be an ID.
func idArg(c *command.Call, arg string) streamID { return idArgWithSeq(c, arg, 0) }

func idArgWithSeq(c *command.Call, arg string, usualSeq uint64) streamID {
	id, ok := parseStreamID(arg, usualSeq)
	if !ok {
		c.Fail(errStreamID)
	}
	return id
}

func idArgs(c *command.Call, args []string) []streamID {
	ids := make([]streamID, len(args))
	for i, arg := range args {
		ids[i] = idArg(c, arg)
	}
	return ids
}

// placeArg is idArgWithSeq, but takes "-" and "+" for the two ends.
func placeArg(c *command.Call, arg string, usualSeq uint64) streamID {
	switch arg {
	case "-":
		return streamID{}
	case "+":
		return datastructs.MaxStreamID
	}
	return idArgWithSeq(c, arg, usualSeq)
}

// lowID parses the start of a range, which "(" excludes, as its first ID.
func lowID(c *command.Call, arg string) streamID {
	arg, excluded := strings.CutPrefix(arg, "(")
	if !excluded {
		return placeArg(c, arg, 0)
	}
	id, ok := idArg(c, arg).Next()
	if !ok {
		c.Fail("ERR invalid start ID for the interval")
	}
	return id
}

// highID is lowID for the end of a range.
func highID(c *command.Call, arg string) streamID {
	arg, excluded := strings.CutPrefix(arg, "(")
	if !excluded {
		return placeArg(c, arg, math.MaxUint64)
	}
	id, ok := idArgWithSeq(c, arg, math.MaxUint64).Previous()
	if !ok {
		c.Fail("ERR invalid end ID for the interval")
	}
	return id
}

// newID is the ID that XADD asks for, of which either part may be left open.
type newID struct {
	streamID
	anyMillis, anySeq bool
}

func parseNewID(c *command.Call, arg string) newID {
	if arg == "*" {
		return newID{anyMillis: true, anySeq: true}
	}
	if millis, anySeq := strings.CutSuffix(arg, "-*"); anySeq {
		return newID{streamID: idArg(c, millis+"-0"), anySeq: true}
	}
	return newID{streamID: idArg(c, arg)}
}

// after settles the ID, which must come after last.
func (wanted newID) after(c *command.Call, last streamID) streamID {
	next, ok := last.Next()
	if !ok {
		c.Fail("ERR The stream has exhausted the last possible ID, unable to add more items")
	}
	id := wanted.streamID
	if wanted.anyMillis {
		id.Millis = max(uint64(max(c.UnixNow(), 0)), next.Millis)
	}
	if wanted.anySeq && id.Millis == next.Millis {
		id = next
	}
	if id.Before(next) {
		c.Fail("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id
}

func replyID(c *command.Call, id streamID) {
	if c.Reply != nil {
		c.Reply.Bulk(string(id.Append(make([]byte, 0, 48))))
	}
}
