package strings

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

const errBitOffset command.Error = "ERR bit offset is not an integer or out of range"

// bitOffset parses an offset that counts in steps of some bits.
func bitOffset(c *command.Call, arg string, step int64) int64 {
	n := c.AtLeast(0, arg, errBitOffset)
	if n > (c.State.Settings.MaxStringBytes*8-1)/step {
		failTooLong(c, errBitOffset, min(n/8, math.MaxInt32)*step)
	}
	return n * step
}

func flipBit(buffer *datastructs.Buffer, offset int64) {
	at := int(offset / 8)
	buffer.Writable(at, at+1)[0] ^= 0x80 >> (offset % 8)
}

// buffered is keyspace.Text for a string that is likely to be edited.
func buffered(text string) keyspace.Value {
	return keyspace.String.Value(datastructs.NewBuffer(text))
}

func getbit(c *command.Call) {
	offset := bitOffset(c, c.Args[2], 1)
	text, _ := c.Text(c.Args[1])
	c.Reply.Int(bitAt(text, offset))
}

func setbit(c *command.Call) {
	const errBit command.Error = "ERR bit is not an integer or out of range"
	offset, bit := bitOffset(c, c.Args[2], 1), c.AtLeast(0, c.Args[3], errBit)
	if bit > 1 {
		c.Fail(errBit)
	}
	buffer := command.Edit(c, keyspace.String, c.Args[1], "setbit")
	old, length := bitAt(buffer.View(), offset), int(offset/8)+1
	c.CheckGrowth(int64(length - buffer.Len()))
	if old != bit {
		flipBit(buffer, offset)
	} else if length > buffer.Len() {
		buffer.Writable(length, length)
	}
	c.Reply.Int(old)
}

// unitBits parses the last, optional argument of BITCOUNT and BITPOS.
func unitBits(opts command.Options) int64 {
	unit := int64(8)
	if opts.Take("BIT") {
		unit = 1
	} else {
		opts.Take("BYTE")
	}
	opts.End()
	return unit
}

// bitRange is textRange in units of some bits, with a result in bits.
func bitRange(text string, start, stop, unit int64) (from, to int64) {
	from, to = textRange(start, stop, int64(len(text))*8/unit)
	return from * unit, to * unit
}

// bitText returns the string that BITCOUNT or BITPOS reads, and has parse read the arguments that
// follow the key. Level 1 looks the key up first, and parses nothing if it is missing.
func bitText(c *command.Call, parse func()) (text string, found bool) {
	if c.Has(level.Redis8) {
		parse()
		return c.Text(c.Args[1])
	}
	if text, found = c.Text(c.Args[1]); found {
		parse()
	}
	return text, found
}

func bitcount(c *command.Call) {
	start, stop, unit := int64(0), int64(-1), int64(8)
	isBackwards := func() bool { return stop < start && start < 0 }
	text, _ := bitText(c, func() {
		if len(c.Args) == 3 || len(c.Args) > 5 {
			c.Fail(command.ErrSyntax)
		}
		if len(c.Args) == 2 {
			return
		}
		start, stop = c.Integer(c.Args[2]), c.Integer(c.Args[3])
		if c.Has(level.Redis8) || !isBackwards() {
			unit = unitBits(c.Options(4))
		}
	})
	if isBackwards() {
		text = ""
	}
	from, to := bitRange(text, start, stop, unit)
	c.Spend(int(to-from) / command.BitsAStep)
	c.Reply.Int(countBits(text, from, to))
}

func bitpos(c *command.Call) {
	bit := c.Integer(c.Args[2])
	if bit != 0 && bit != 1 {
		c.Fail("ERR The bit argument must be 1 or 0.")
	}
	start, stop, unit, hasStop := int64(0), int64(-1), int64(8), len(c.Args) > 4
	text, found := bitText(c, func() {
		if len(c.Args) > 6 {
			c.Fail(command.ErrSyntax)
		}
		if len(c.Args) > 3 {
			start = c.Integer(c.Args[3])
		}
		if hasStop {
			unit, stop = unitBits(c.Options(5)), c.Integer(c.Args[4])
		}
	})
	if !found {
		c.Reply.Int(-bit) // endless zeros: the first is at 0, and there is no 1
		return
	}
	from, to := bitRange(text, start, stop, unit)
	position := findBit(text, bit, from, to)
	c.Spend(int(position-from) / command.BitsAStep)
	if position == to && (bit == 1 || hasStop || from == to) {
		position = -1 // otherwise it is the first of the zeros after the end
	}
	c.Reply.Int(position)
}
