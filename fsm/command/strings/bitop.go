package strings

import (
	"crypto/subtle"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

// bitOperation changes as many bytes of data as a source has.
type bitOperation func(data []byte, source string)

var bitOperations = map[string]bitOperation{"AND": andBits, "OR": orBits, "XOR": xorBits, "NOT": notBits}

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
	result := datastructs.NewBuffer(sources[0])
	data := result.Writable(0, longest)
	if name != "NOT" {
		sources = sources[1:]
	}
	for _, source := range sources {
		if name == "AND" && len(source) < len(data) {
			clear(data[len(source):])
			data = data[:len(source)] // AND leaves the cleared bytes at zero
		}
		operation(data, source[:min(len(source), len(data))])
	}
	c.Keys.Put(destination, keyspace.String.Value(result), "set")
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
