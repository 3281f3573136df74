package strings

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

// bitField is an integer inside a string, with its highest bit first.
type bitField struct {
	offset, width int64
	signed        bool
}

// fieldOperation is one GET, SET or INCRBY of BITFIELD.
type fieldOperation struct {
	bitField
	name     string
	operand  int64
	overflow string // WRAP, SAT or FAIL
}

var bitfieldAccess = command.ByOptions(command.UseRead|command.UseUpdate, func(args []string) command.KeyUse {
	if hasKeyword(args[2:], "SET") || hasKeyword(args[2:], "INCRBY") {
		return command.UseRead | command.UseUpdate
	}
	return command.UseRead
})

func bitfield(c *command.Call) {
	operations, length := parseFieldOperations(c)
	key := c.Args[1]
	c.Reply.Array(len(operations))
	if length == 0 {
		text, _ := c.Text(key)
		for _, o := range operations {
			c.Reply.Int(o.read(text))
		}
		return
	}
	if !c.Spec.Has(command.Write) {
		c.Fail("ERR BITFIELD_RO only supports the GET subcommand")
	}
	// The string grows even if every write then fails, but that is no event.
	buffer := command.Edit(c, keyspace.String, key, keyspace.Silent)
	grown, announce := length > buffer.Len(), false
	c.CheckGrowth(int64(length - buffer.Len()))
	buffer.Writable(length, length)
	for _, o := range operations {
		wrote, changed := o.apply(buffer, c.Reply)
		announce = announce || changed || (wrote && grown)
	}
	if announce {
		c.Keys.Announce(key, "setbit")
	}
}

// parseFieldOperations also returns the length in bytes that the writes need.
func parseFieldOperations(c *command.Call) (operations []fieldOperation, length int) {
	const shortestOperation = 3 // arguments
	operations = make([]fieldOperation, 0, len(c.Args)/shortestOperation)
	overflow := "WRAP"
	for opts := c.Options(2); opts.More(); {
		switch name := opts.Keyword(); name {
		case "OVERFLOW":
			if overflow = opts.Keyword(); overflow != "WRAP" && overflow != "SAT" && overflow != "FAIL" {
				c.Fail("ERR Invalid OVERFLOW type specified")
			}
		case "GET":
			operations = append(operations, fieldOperation{bitField: parseBitField(c, opts.Next(), opts.Next()), name: name})
		case "SET", "INCRBY":
			encoding, offset, operand := opts.Next(), opts.Next(), opts.Next()
			o := fieldOperation{parseBitField(c, encoding, offset), name, c.Integer(operand), overflow}
			operations, length = append(operations, o), max(length, int(o.offset+o.width+7)/8)
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	return operations, length
}

// parseBitField parses an encoding such as i8, and an offset in bits or, after #, in fields.
func parseBitField(c *command.Call, encoding, offset string) bitField {
	signed := strings.HasPrefix(encoding, "i")
	width, ok := resp.ParseInt(encoding[min(1, len(encoding)):])
	if !ok || width < 1 || width > 64 || (!signed && (encoding[0] != 'u' || width == 64)) {
		c.Fail("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	if index, inFields := strings.CutPrefix(offset, "#"); inFields {
		return bitField{bitOffset(c, index, width), width, signed}
	}
	return bitField{bitOffset(c, offset, 1), width, signed}
}

func (o fieldOperation) apply(buffer *datastructs.Buffer, reply *resp.Writer) (wrote, changed bool) {
	old := o.read(buffer.View())
	if o.name == "GET" {
		reply.Int(old)
		return false, false
	}
	next, fits := o.result(old)
	if !fits && o.overflow == "FAIL" {
		reply.Null()
		return false, false
	}
	if next != old {
		o.flip(buffer, uint64(old^next))
	}
	if o.name == "SET" {
		reply.Int(old)
	} else {
		reply.Int(next)
	}
	return true, next != old
}

// result returns the field's next value, wrapped or saturated if it does not fit.
func (o fieldOperation) result(old int64) (next int64, fits bool) {
	if o.name == "SET" {
		old = 0
	}
	sum := old + o.operand
	if next = o.wrap(sum); next == sum && (sum < old) == (o.operand < 0) {
		return next, true
	}
	switch low, high := o.bounds(); {
	case o.overflow != "SAT":
		return next, false
	case o.operand > 0 || (o.name == "SET" && !o.signed): // an unsigned field reads a negative operand as a huge one
		return high, false
	default:
		return low, false
	}
}

func (f bitField) bounds() (low, high int64) {
	if f.signed {
		return math.MinInt64 >> (64 - f.width), math.MaxInt64 >> (64 - f.width)
	}
	return 0, math.MaxInt64 >> (63 - f.width)
}

// wrap keeps as many of n's lowest bits as the field has.
func (f bitField) wrap(n int64) int64 {
	unused := 64 - f.width
	if f.signed {
		return n << unused >> unused
	}
	return int64(uint64(n) << unused >> unused)
}

// A field lies within nine bytes: a word, and one more if it does not start at a byte's first bit.
const fieldBytes = 9

func (f bitField) read(text string) int64 {
	var window [fieldBytes]byte
	copy(window[:], text[min(f.offset/8, int64(len(text))):])
	skipped := f.offset % 8
	word := binary.BigEndian.Uint64(window[:])<<skipped | uint64(window[8])>>(8-skipped)
	return f.wrap(int64(word >> (64 - f.width)))
}

// flip inverts the bits of the field that are set among the lowest of a mask.
func (f bitField) flip(buffer *datastructs.Buffer, mask uint64) {
	var window [fieldBytes]byte
	word, skipped := mask<<(64-f.width), f.offset%8
	binary.BigEndian.PutUint64(window[:], word>>skipped)
	window[8] = byte(word << (8 - skipped))
	data := buffer.Writable(int(f.offset/8), int(f.offset+f.width+7)/8)
	for i := range data {
		data[i] ^= window[i]
	}
}
