package strings

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/redis/hll"
)

// readSketch returns the HyperLogLog at key. A missing key reads as an empty one.
func readSketch(c *command.Call, key string) (sketch hll.Sketch, found bool) {
	text, found := c.Text(key)
	if !found {
		return hll.Empty, false
	}
	sketch, ok := hll.Parse(text)
	if !ok {
		c.Fail("WRONGTYPE Key is not a valid HyperLogLog string value.")
	}
	return sketch, true
}

func checkIntact(c *command.Call, ok bool) {
	if !ok {
		c.Fail("INVALIDOBJ Corrupted HLL object detected")
	}
}

func storeSketch(c *command.Call, key string, sketch hll.Sketch) {
	value := buffered(string(sketch))
	value.Deadline = c.Keys.Get(key).Deadline
	c.Keys.Put(key, value, "pfadd")
}

func pfaddCost(*command.Call) int { return hll.RegisterCount / 4 }

func sketchesCost(c *command.Call) int { return hll.RegisterCount * len(c.Args) }

func pfadd(c *command.Call) {
	old, found := readSketch(c, c.Args[1])
	if old.IsDense() {
		c.Reply.Bool01(addInPlace(c, old))
		return
	}
	sketch, ok := old.Add(c.Args[2:], c.State.Settings.MaxSparseBytes)
	checkIntact(c, ok)
	changed := !found || sketch != old
	if changed {
		storeSketch(c, c.Args[1], sketch)
	}
	c.Reply.Bool01(changed)
}

// addInPlace spares PFADD the copy of a dense sketch, and opens the key only if an element changes that.
func addInPlace(c *command.Call, dense hll.Sketch) (changed bool) {
	elements := c.Args[2:]
	first := slices.IndexFunc(elements, dense.IsRaisedBy)
	if first >= 0 {
		hll.AddDense(command.Edit(c, keyspace.String, c.Args[1], "pfadd"), elements[first:])
	}
	return first >= 0
}

// pfcount is a read, so unlike Redis's it does not cache the count in the sketch.
func pfcount(c *command.Call) {
	if len(c.Args) > 2 {
		union, _ := uniteSketches(c)
		c.Reply.Int(union.Count())
		return
	}
	sketch, _ := readSketch(c, c.Args[1])
	count, ok := sketch.Count()
	checkIntact(c, ok)
	c.Reply.Int(count)
}

func pfmerge(c *command.Call) {
	union, anyDense := uniteSketches(c)
	old, _ := readSketch(c, c.Args[1])
	sketch, ok := old.Absorb(union, anyDense, c.State.Settings.MaxSparseBytes)
	checkIntact(c, ok)
	storeSketch(c, c.Args[1], sketch)
	c.Reply.OK()
}

// uniteSketches merges the HyperLogLogs that all the arguments name.
func uniteSketches(c *command.Call) (union *hll.Registers, anyDense bool) {
	var work int64
	for _, key := range c.Args[1:] {
		work += min(int64(len(c.Keys.Get(key).Text())), hll.RegisterCount)
	}
	c.CheckWork(work)
	union = new(hll.Registers)
	for _, key := range c.Args[1:] {
		sketch, _ := readSketch(c, key)
		checkIntact(c, union.Merge(sketch))
		anyDense = anyDense || sketch.IsDense()
	}
	return union, anyDense
}
