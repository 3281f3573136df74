package command

import "github.com/latchkey-kv/latchkey/internal/redis/hll"

func init() {
	register("hyperloglog", []Spec{
		{Name: "pfadd", Arity: -2, Flags: Write | Grows | Builds | Fast, Keys: oneKey, Access: WriteOnly, Run: pfadd,
			Syntax: "key [element ...]", Summary: "Shows elements to a HyperLogLog, and tells whether that changed it."},
		{Name: "pfcount", Arity: -2, Keys: allKeys, Run: pfcount,
			Syntax: "key [key ...]", Summary: "Estimates how many distinct elements some HyperLogLogs have seen between them."},
		{Name: "pfmerge", Arity: -2, Flags: Write | Grows | Builds, Keys: allKeys, Access: MergeIntoFirst, Run: pfmerge,
			Syntax: "destination [source ...]", Summary: "Adds to a HyperLogLog all that others have seen."},
	})
}

// sketch returns the HyperLogLog at key. A missing key reads as an empty one.
func (c *Call) sketch(key string) (sketch hll.Sketch, found bool) {
	text, found := c.text(key)
	if !found {
		return hll.Empty, false
	}
	sketch, ok := hll.Parse(text)
	if !ok {
		c.Fail("WRONGTYPE Key is not a valid HyperLogLog string value.")
	}
	return sketch, true
}

func (c *Call) checkIntact(ok bool) {
	if !ok {
		c.Fail("INVALIDOBJ Corrupted HLL object detected")
	}
}

func (c *Call) storeSketch(key string, sketch hll.Sketch) {
	value := buffered(string(sketch))
	value.Deadline = c.Keys.Get(key).Deadline
	c.Keys.Put(key, value, "pfadd")
}

func pfadd(c *Call) {
	old, found := c.sketch(c.Args[1])
	sketch, ok := old.Add(c.Args[2:], c.State.Settings.maxSparseBytes)
	c.checkIntact(ok)
	changed := !found || sketch != old
	if changed {
		c.storeSketch(c.Args[1], sketch)
	}
	c.Reply.Bool01(changed)
}

// pfcount is a read, so unlike Redis's it does not cache the count in the sketch.
func pfcount(c *Call) {
	if len(c.Args) > 2 {
		union, _ := uniteSketches(c)
		c.Reply.Int(union.Count())
		return
	}
	sketch, _ := c.sketch(c.Args[1])
	count, ok := sketch.Count()
	c.checkIntact(ok)
	c.Reply.Int(count)
}

func pfmerge(c *Call) {
	union, anyDense := uniteSketches(c)
	old, _ := c.sketch(c.Args[1])
	sketch, ok := old.Absorb(union, anyDense, c.State.Settings.maxSparseBytes)
	c.checkIntact(ok)
	c.storeSketch(c.Args[1], sketch)
	c.Reply.OK()
}

// uniteSketches merges the HyperLogLogs that all the arguments name.
func uniteSketches(c *Call) (union *hll.Registers, anyDense bool) {
	var work int64
	for _, key := range c.Args[1:] {
		work += min(int64(len(c.Keys.Get(key).Text())), hll.RegisterCount)
	}
	c.checkWork(work)
	union = new(hll.Registers)
	for _, key := range c.Args[1:] {
		sketch, _ := c.sketch(key)
		c.checkIntact(union.Merge(sketch))
		anyDense = anyDense || sketch.IsDense()
	}
	return union, anyDense
}
