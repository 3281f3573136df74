package strings

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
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

// bitAt numbers bits from the highest of the first byte. Past the end, all are 0.
func bitAt(text string, offset int64) int64 {
	if offset/8 >= int64(len(text)) {
		return 0
	}
	return int64(text[offset/8] >> (7 - offset%8) & 1)
}

func flipBit(buffer *datastructs.Buffer, offset int64) {
	at := int(offset / 8)
	buffer.Writable(at, at+1)[0] ^= 0x80 >> (offset % 8)
}

func firstWord(text string) uint64 { return binary.LittleEndian.Uint64([]byte(text[:8])) }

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

func bitcount(c *command.Call) {
	text, found := c.Text(c.Args[1])
	from, to := int64(0), int64(len(text))*8
	if found && len(c.Args) > 2 {
		if len(c.Args) == 3 || len(c.Args) > 5 {
			c.Fail(command.ErrSyntax)
		}
		if start, stop := c.Integer(c.Args[2]), c.Integer(c.Args[3]); stop < start && start < 0 && stop < 0 {
			to = 0
		} else {
			from, to = bitRange(text, start, stop, unitBits(c.Options(4)))
		}
	}
	c.Spend(int(to-from) / command.BitsAStep)
	var count int64
	for from < to {
		if from%8 == 0 && to-from >= 64 {
			count, from = count+int64(bits.OnesCount64(firstWord(text[from/8:]))), from+64
		} else {
			count, from = count+bitAt(text, from), from+1
		}
	}
	c.Reply.Int(count)
}

func bitpos(c *command.Call) {
	bit := c.Integer(c.Args[2])
	if bit != 0 && bit != 1 {
		c.Fail("ERR The bit argument must be 1 or 0.")
	}
	text, found := c.Text(c.Args[1])
	if !found {
		c.Reply.Int(-bit) // endless zeros: the first is at 0, and there is no 1
		return
	}
	if len(c.Args) > 6 {
		c.Fail(command.ErrSyntax)
	}
	start, stop, unit, hasStop := int64(0), int64(-1), int64(8), len(c.Args) > 4
	if len(c.Args) > 3 {
		start = c.Integer(c.Args[3])
	}
	if hasStop {
		unit, stop = unitBits(c.Options(5)), c.Integer(c.Args[4])
	}
	from, to := bitRange(text, start, stop, unit)
	position := findBit(text, bit, from, to)
	c.Spend(int(position-from) / command.BitsAStep)
	if position == to && (bit == 1 || hasStop || from == to) {
		position = -1 // otherwise it is the first of the zeros after the end
	}
	c.Reply.Int(position)
}

// findBit returns the first offset with a bit, or else to.
func findBit(text string, bit, from, to int64) int64 {
	for without := uint64(bit - 1); from < to && bitAt(text, from) != bit; {
		if from%8 == 0 && to-from >= 64 && firstWord(text[from/8:]) == without {
			from += 64
		} else {
			from++
		}
	}
	return from
}

var bitOperations = map[string]func(a, b uint64) uint64{
	"AND": func(a, b uint64) uint64 { return a & b },
	"OR":  func(a, b uint64) uint64 { return a | b },
	"XOR": func(a, b uint64) uint64 { return a ^ b },
	"NOT": func(_, b uint64) uint64 { return ^b },
}

func bitopCost(c *command.Call) (steps int) {
	for _, key := range c.Args[3:] {
		steps += 8 * len(c.Keys.Get(key).Text()) / command.BitsAStep
	}
	return steps
}

func bitop(c *command.Call) {
	name, destination, keys := resp.Keyword(c.Args[1]), c.Args[2], c.Args[3:]
	operation, known := bitOperations[name]
	if !known {
		c.Fail(command.ErrSyntax)
	}
	if name == "NOT" && len(keys) > 1 {
		c.Fail("ERR BITOP NOT must be called with a single source key.")
	}
	sources, longest, work := make([]string, len(keys)), 0, int64(0)
	for i, key := range keys {
		sources[i], _ = c.Text(key)
		longest, work = max(longest, len(sources[i])), work+int64(len(sources[i]))
	}
	c.CheckWork(work)
	c.CheckStore(destination, int64(longest))
	c.Reply.Count(longest)
	if longest == 0 {
		c.Keys.Delete(destination)
		return
	}
	result := datastructs.NewBuffer("")
	data := result.Writable(0, longest)
	if name != "NOT" {
		copy(data, sources[0])
		sources = sources[1:]
	}
	for _, source := range sources {
		if name == "AND" && len(source) < len(data) {
			clear(data[len(source):])
			data = data[:len(source)] // AND leaves the cleared bytes at zero
		}
		combineBits(data, source, operation)
	}
	c.Keys.Put(destination, keyspace.String.Value(result), "set")
}

// combineBits applies an operation to as many bytes as both sides have.
func combineBits(data []byte, source string, operation func(a, b uint64) uint64) {
	for ; len(data) >= 8 && len(source) >= 8; data, source = data[8:], source[8:] {
		binary.LittleEndian.PutUint64(data, operation(binary.LittleEndian.Uint64(data), firstWord(source)))
	}
	for i := range min(len(data), len(source)) {
		data[i] = byte(operation(uint64(data[i]), uint64(source[i])))
	}
}
