package streams

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/contents"
)

// sender is the option of XADD that names a producer and its message, so that a repeat adds nothing.
type sender struct {
	// message is empty until findRepeat, if the entry's fields are to name it.
	producer, message string
	// forced adds the entry under any ID, even if it is a repeat. That is how a Redis replica takes it,
	// and only import --follow can ask for it.
	forced bool
}

// take takes the option, if it comes next.
func (s *sender) take(c *command.Call, opts *command.Options) bool {
	if !c.Has(level.Redis8) {
		return false
	}
	name := "IDMP"
	switch {
	case len(opts.Rest) >= 3 && opts.Take("IDMP"):
	case len(opts.Rest) >= 2 && opts.Take("IDMPAUTO"):
		name = "IDMPAUTO"
	default:
		return false
	}
	if s.producer != "" {
		c.Fail("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	}
	if s.producer = opts.Next(); s.producer == "" {
		c.Failf("ERR syntax error, %s requires a non-empty producer ID", name)
	}
	if name == "IDMP" {
		if s.message = opts.Next(); s.message == "" {
			c.Fail("ERR syntax error, IDMP requires a non-empty idempotent ID")
		}
	}
	s.forced = c.IsReplayed() && opts.Take("FORCE")
	return true
}

func (s *sender) checkID(c *command.Call, wanted newID) {
	if s.producer != "" && !wanted.anyMillis && !s.forced {
		c.Fail("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
	}
}

// findRepeat returns the ID that the message got before, and counts the repeat.
func (s *sender) findRepeat(c *command.Call, key string, pairs []string) (earlier streamID, isRepeat bool) {
	if s.producer == "" {
		return earlier, false
	}
	if s.message == "" {
		s.message = messageOf(pairs)
	}
	stream := command.Edit(c, keyspace.Stream, key, keyspace.Silent)
	if earlier, isRepeat = stream.Receipt(s.producer, s.message, c.UnixNow()); !isRepeat || s.forced {
		return earlier, false
	}
	producers := stream.Producers()
	producers.Duplicates++
	stream.SetProducers(producers)
	return earlier, true
}

// messageOf names a message by its fields and values, in whatever order they come. The name
// is in dumps, so it is the one that Redis finds.
func messageOf(pairs []string) string {
	var sum, xor xxh3.Uint128
	var buffer []byte
	for pair := range slices.Chunk(pairs, 2) {
		buffer = binary.LittleEndian.AppendUint64(append(buffer[:0], pair[0]...), uint64(len(pair[0])))
		buffer = append(buffer, pair[1]...)
		hash := xxh3.Hash128(buffer)
		sum.Lo, sum.Hi = sum.Lo+hash.Lo, sum.Hi+hash.Hi
		xor.Lo, xor.Hi = xor.Lo^hash.Lo, xor.Hi^hash.Hi
	}
	name := binary.LittleEndian.AppendUint64(nil, sum.Lo^bits.RotateLeft64(xor.Hi, 1))
	return string(binary.LittleEndian.AppendUint64(name, sum.Hi^bits.RotateLeft64(xor.Lo, 1)))
}

func xcfgset(c *command.Call) {
	old := existingStream(c, c.Args[1]).Producers()
	if len(c.Args) == 2 {
		c.Fail("ERR At least one parameter must be specified")
	}
	producers := old
	var given []string
	for opts := c.Options(2); opts.More(); {
		option, value := opts.Keyword(), opts.Next()
		if slices.Contains(given, option) {
			c.Failf("ERR %s specified multiple times", option)
		}
		given = append(given, option)
		upTo := func(most int64, unit string) int64 {
			n := c.Integer(value)
			if n < 1 || n > most {
				c.Failf("ERR %s must be between 1 and %d %s", option, most, unit)
			}
			return n
		}
		switch option {
		case "IDMP-DURATION":
			producers.Seconds = upTo(contents.MaxReceiptSeconds, "seconds")
		case "IDMP-MAXSIZE":
			producers.MaxReceipts = upTo(contents.MaxReceipts, "entries")
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	if producers != old {
		stream := command.Edit(c, keyspace.Stream, c.Args[1], keyspace.Silent)
		stream.ForgetReceipts()
		stream.SetProducers(producers)
	}
	c.Reply.OK()
}

func xidmprecord(c *command.Call) {
	key, receipt := c.Args[1], datastructs.Receipt{Producer: c.Args[2], Message: c.Args[3], ID: idArg(c, c.Args[4])}
	switch {
	case receipt.Producer == "":
		c.Fail("ERR producer ID must be non-empty")
	case receipt.Message == "":
		c.Fail("ERR idempotent ID must be non-empty")
	}
	if _, found := existingStream(c, key).Get(receipt.ID); !found {
		c.Fail("ERR No such message in stream")
	}
	stream := command.Edit(c, keyspace.Stream, key, keyspace.Silent)
	if earlier, found := stream.Receipt(receipt.Producer, receipt.Message, c.UnixNow()); !found {
		stream.ForgetExpired(c.UnixNow())
		stream.IssueReceipt(receipt)
	} else if earlier != receipt.ID {
		c.Fail("ERR IID already exists for this producer with a different stream ID")
	}
	c.Reply.OK()
}
