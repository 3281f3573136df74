package command

import (
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
)

type streamID = datastructs.StreamID

const (
	errStreamID Error = "ERR Invalid stream ID specified as stream command argument"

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
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimLeft(digits, cSpaces), "+"), 10, 64)
	return n, err == nil
}

// streamID parses an argument that must be an ID.
func (c *Call) streamID(arg string) streamID { return c.streamIDWith(arg, 0) }

func (c *Call) streamIDWith(arg string, usualSeq uint64) streamID {
	id, ok := parseStreamID(arg, usualSeq)
	if !ok {
		c.Fail(errStreamID)
	}
	return id
}

func (c *Call) streamIDs(args []string) []streamID {
	ids := make([]streamID, len(args))
	for i, arg := range args {
		ids[i] = c.streamID(arg)
	}
	return ids
}

// streamPlace is streamIDWith, but takes "-" and "+" for the two ends.
func (c *Call) streamPlace(arg string, usualSeq uint64) streamID {
	switch arg {
	case "-":
		return streamID{}
	case "+":
		return datastructs.MaxStreamID
	}
	return c.streamIDWith(arg, usualSeq)
}

// lowID parses the start of a range, which "(" excludes, as its first ID.
func (c *Call) lowID(arg string) streamID {
	arg, excluded := strings.CutPrefix(arg, "(")
	if !excluded {
		return c.streamPlace(arg, 0)
	}
	id, ok := c.streamID(arg).Next()
	if !ok {
		c.Fail("ERR invalid start ID for the interval")
	}
	return id
}

// highID is lowID for the end of a range.
func (c *Call) highID(arg string) streamID {
	arg, excluded := strings.CutPrefix(arg, "(")
	if !excluded {
		return c.streamPlace(arg, math.MaxUint64)
	}
	id, ok := c.streamIDWith(arg, math.MaxUint64).Previous()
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

func (c *Call) newID(arg string) newID {
	if arg == "*" {
		return newID{anyMillis: true, anySeq: true}
	}
	if millis, anySeq := strings.CutSuffix(arg, "-*"); anySeq {
		return newID{streamID: c.streamID(millis + "-0"), anySeq: true}
	}
	return newID{streamID: c.streamID(arg)}
}

// after settles the ID, which must come after last.
func (wanted newID) after(c *Call, last streamID) streamID {
	next, ok := last.Next()
	if !ok {
		c.Fail("ERR The stream has exhausted the last possible ID, unable to add more items")
	}
	id := wanted.streamID
	if wanted.anyMillis {
		id.Millis = max(uint64(max(c.At.Unix(c.At.Now), 0)), next.Millis)
	}
	if wanted.anySeq && id.Millis == next.Millis {
		id = next
	}
	if id.Before(next) {
		c.Fail("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id
}

func (c *Call) replyID(id streamID) {
	if c.Reply != nil {
		c.Reply.Bulk(id.String())
	}
}
