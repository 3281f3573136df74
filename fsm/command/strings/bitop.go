package strings

import (
	"crypto/subtle"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/resp"
)

// bitOperation combines sources into data, which is as long as the longest of them, and holds the first.
type bitOperation func(data []byte, first string, others []string)

var (
	bitOperationsAtLevel1 = map[string]bitOperation{
		"AND": func(data []byte, _ string, others []string) { andAll(data, others...) },
		"OR":  func(data []byte, _ string, others []string) { applyAll(orBits, data, others) },
		"XOR": func(data []byte, _ string, others []string) { applyAll(xorBits, data, others) },
		"NOT": func(data []byte, first string, _ []string) { notBits(data, first) },
	}
	laterBitOperations = map[string]bitOperation{"DIFF": onlyInFirst, "DIFF1": onlyInOthers, "ANDOR": inFirstAndOthers, "ONE": inOnlyOne}
)

func bitopCost(c *command.Call) (steps int) {
	for _, key := range c.Args[3:] {
		steps += 8 * len(c.Keys.Get(key).Text()) / command.BitsAStep
	}
	return steps
}

func bitop(c *command.Call) {
	name, destination, keys := resp.Keyword(c.Args[1]), c.Args[2], c.Args[3:]
	operation := bitOperationsAtLevel1[name]
	if operation == nil && c.Has(level.Redis8) {
		operation = laterBitOperations[name]
	}
	switch {
	case operation == nil:
		c.Fail(command.ErrSyntax)
	case name == "NOT" && len(keys) > 1:
		c.Fail("ERR BITOP NOT must be called with a single source key.")
	case len(keys) == 1 && (name == "DIFF" || name == "DIFF1" || name == "ANDOR"):
		c.Failf("ERR BITOP %s must be called with at least two source keys.", name)
	}
	sources, longest, work := make([]string, len(keys)), 0, int64(0)
	for i, key := range keys {
		sources[i], _ = c.Text(key)
		longest, work = max(longest, len(sources[i])), work+int64(len(sources[i]))
	}
	c.CheckWork(work)
	c.CheckStore(destination, int64(longest))
	if name == "ONE" {
		c.CheckScratch(int64(longest))
	}
	c.Reply.Count(longest)
	if longest == 0 {
		c.Keys.Delete(destination)
		return
	}
	result := datastructs.NewBuffer(sources[0])
	operation(result.Writable(0, longest), sources[0], sources[1:])
	c.Keys.Put(destination, keyspace.String.Value(result), "set")
}

// applyAll applies an operation, which changes as many bytes of data as a source has, to each source.
func applyAll(operation func(data []byte, source string), data []byte, sources []string) {
	for _, source := range sources {
		operation(data, source)
	}
}

func andAll(data []byte, sources ...string) {
	for _, source := range sources {
		if len(source) < len(data) {
			clear(data[len(source):])
			data = data[:len(source)] // AND leaves the cleared bytes at zero
		}
		andBits(data, source[:len(data)])
	}
}

func inFirstAndOthers(data []byte, first string, others []string) {
	clear(data)
	applyAll(orBits, data, others)
	andAll(data, first)
}

func onlyInFirst(data []byte, first string, others []string) {
	inFirstAndOthers(data, first, others)
	xorBits(data, first)
}

func onlyInOthers(data []byte, first string, others []string) {
	applyAll(orBits, data, others)
	xorBits(data, first)
}

func inOnlyOne(data []byte, _ string, others []string) {
	repeated := make([]byte, len(data))
	for _, source := range others {
		for i := range len(source) {
			repeated[i] |= data[i] & source[i]
			data[i] |= source[i]
		}
	}
	subtle.XORBytes(data, data, repeated)
}

func andBits(data []byte, source string) {
	to, from := linesOf(data), linesOf(bytesOf(source))
	for i := range from {
		t, f := &to[i], &from[i]
		t[0], t[1], t[2], t[3] = t[0]&f[0], t[1]&f[1], t[2]&f[2], t[3]&f[3]
		t[4], t[5], t[6], t[7] = t[4]&f[4], t[5]&f[5], t[6]&f[6], t[7]&f[7]
	}
	for i := len(from) * lineBytes; i < len(source); i++ {
		data[i] &= source[i]
	}
}

func orBits(data []byte, source string) {
	to, from := linesOf(data), linesOf(bytesOf(source))
	for i := range from {
		t, f := &to[i], &from[i]
		t[0], t[1], t[2], t[3] = t[0]|f[0], t[1]|f[1], t[2]|f[2], t[3]|f[3]
		t[4], t[5], t[6], t[7] = t[4]|f[4], t[5]|f[5], t[6]|f[6], t[7]|f[7]
	}
	for i := len(from) * lineBytes; i < len(source); i++ {
		data[i] |= source[i]
	}
}

// xorBits borrows the one loop of this kind that Go's library has in vector instructions.
func xorBits(data []byte, source string) { subtle.XORBytes(data, data, bytesOf(source)) }

func notBits(data []byte, source string) {
	for done := 0; done < len(source); {
		done += subtle.XORBytes(data[done:], bytesOf(source[done:]), bytesOf(uniformBlocks[1]))
	}
}
