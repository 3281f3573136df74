package strings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

const digestLen = 16

// comparisons are the tests that have an operand: a string, or its digest.
var comparisons = []string{"IFEQ", "IFNE", "IFDEQ", "IFDNE"}

// condition is what must be true of a key for a command to change it. The zero condition always holds.
type condition struct {
	presence string // NX or XX
	test     string // one of comparisons
	operand  string
}

// holds tests a key. A missing key differs from every string.
func (q condition) holds(c *command.Call, key string) bool {
	if q.presence != "" && c.Keys.Get(key).Exists() != (q.presence == "XX") {
		return false
	}
	if q.test == "" {
		return true
	}
	text, isEqual := c.Text(key)
	switch {
	case !isEqual:
	case q.test == "IFEQ" || q.test == "IFNE":
		isEqual = text == q.operand
	case len(q.operand) != digestLen:
		c.Failf("ERR must be exactly %d hexadecimal characters", digestLen)
	default:
		isEqual = strings.EqualFold(digestOf(c, text), q.operand)
	}
	return isEqual == (q.test == "IFEQ" || q.test == "IFDEQ")
}

func digestOf(c *command.Call, text string) string {
	c.Spend(len(text) / command.BytesAStep)
	return fmt.Sprintf("%0*x", digestLen, xxh3.HashString(text))
}

func digest(c *command.Call) {
	text, found := c.Text(c.Args[1])
	c.Reply.BulkOrNull(digestOf(c, text), found)
}

var delexAccess = command.ByOptions(command.UseDelete, func(args []string) command.KeyUse {
	if hasKeyword(args[2:], comparisons...) {
		return command.UseDelete
	}
	return command.UseRemove
})

func delex(c *command.Call) {
	if len(c.Args) == 2 {
		deleteIf(c, condition{})
		return
	}
	if len(c.Args) != 4 {
		c.Fail(command.WrongArity(c.Spec.Name))
	}
	q := condition{test: resp.Keyword(c.Args[2]), operand: c.Args[3]}
	switch value := c.Keys.Get(c.Args[1]); {
	case !value.Exists():
	case value.Kind != keyspace.String.Kind:
		c.Fail("ERR Key should be of string type if conditions are specified")
	case !slices.Contains(comparisons, q.test):
		c.Fail("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	}
	deleteIf(c, q)
}

func delifeq(c *command.Call) { deleteIf(c, condition{test: "IFEQ", operand: c.Args[2]}) }

func deleteIf(c *command.Call, q condition) {
	key := c.Args[1]
	c.Reply.Bool01(q.holds(c, key) && c.Keys.Delete(key))
}
