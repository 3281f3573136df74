package admin

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// keySpecification tells a client where some keys are, in two halves: where to begin, and how to go on.
type keySpecification struct {
	use         command.KeyUse
	begin, find keyRule
}

type keyRule struct {
	kind string
	// keyword is empty unless the kind is that.
	keyword string
	names   []string
	numbers []int
}

func atIndex(position int) keyRule {
	return keyRule{kind: "index", names: []string{"index"}, numbers: []int{position}}
}

// upTo takes a last key that is counted from the first, or if it is negative from the end.
func upTo(last, step, limit int) keyRule {
	return keyRule{kind: "range", names: []string{"lastkey", "keystep", "limit"}, numbers: []int{last, step, limit}}
}

// shownKeys passes the names of locks off as keys if a command has no others, since a
// cluster client finds the shard by them.
func shownKeys(row *command.Spec) command.KeySpec {
	switch keys := row.Keys; {
	case keys.Any():
		return keys
	case keys.LockAt > 0:
		return command.KeySpec{First: keys.LockAt, Last: keys.LockAt, Step: 1}
	default:
		return command.KeySpec{CountAt: keys.LockCountAt}
	}
}

func shownFlags(row *command.Spec, use command.KeyUse) []string {
	if !row.Keys.Any() {
		return []string{"not_key"}
	}
	return use.Flags()
}

func keySpecifications(row *command.Spec) (specs []keySpecification) {
	keys := shownKeys(row)
	use, others := row.KeyUses(nil)
	add := func(begin, find keyRule) {
		specs = append(specs, keySpecification{use, begin, find})
		use = others
	}
	if keys.Step > 0 && use != others && keys.Last != keys.First {
		add(atIndex(keys.First), upTo(0, 1, 0))
		keys.First += keys.Step
	}
	if keys.Last >= 0 {
		keys.Last -= keys.First
	}
	if keys.Step > 0 {
		add(atIndex(keys.First), upTo(keys.Last, keys.Step, 0))
	}
	if keys.CountAt > 0 {
		add(atIndex(keys.CountAt), keyRule{kind: "keynum", names: []string{"keynumidx", "firstkey", "keystep"}, numbers: []int{0, 1, 1 + keys.ValuesEach}})
	}
	for _, option := range keys.Options {
		find := upTo(0, 1, 0)
		if option.TakesHalf {
			find = upTo(-1, 1, 2)
		}
		add(keyRule{"keyword", option.Keyword, []string{"startfrom"}, []int{option.From}}, find)
	}
	if keys.Find != nil && keys.Options == nil { // "unknown" tells a client to ask COMMAND GETKEYS
		add(keyRule{kind: "unknown"}, keyRule{kind: "unknown"})
	}
	return specs
}

func writeKeySpecs(w *resp.Writer, row *command.Spec) {
	specs := keySpecifications(row)
	w.Set(len(specs))
	for _, spec := range specs {
		w.Map(3)
		writeStatusSet(w.Field("flags"), shownFlags(row, spec.use))
		spec.begin.write(w.Field("begin_search"))
		spec.find.write(w.Field("find_keys"))
	}
}

func (r keyRule) write(w *resp.Writer) {
	w.Map(2)
	w.Field("type").Bulk(r.kind)
	w.Field("spec").Map(len(r.names) + min(len(r.keyword), 1))
	if r.keyword != "" {
		w.Field("keyword").Bulk(r.keyword)
	}
	for i, name := range r.names {
		w.Field(name).Count(r.numbers[i])
	}
}

func commandGetKeys(c *command.Call) {
	_, keys := describedKeys(c)
	c.Reply.Bulks(keys)
}

func commandGetKeysAndFlags(c *command.Call) {
	row, keys := describedKeys(c)
	use, others := row.KeyUses(c.Args[2:])
	c.Reply.Array(len(keys))
	for _, key := range keys {
		c.Reply.Array(2)
		c.Reply.Bulk(key)
		writeStatusSet(c.Reply, shownFlags(row, use))
		use = others
	}
}

// describedKeys returns the row and the keys of the command in the call's arguments.
func describedKeys(c *command.Call) (row *command.Spec, keys []string) {
	args := c.Args[2:]
	row, err := c.Table.Lookup(args)
	switch {
	case row == nil:
		c.Fail("ERR Invalid command specified")
	case !shownKeys(row).Any():
		c.Fail("ERR The command has no key arguments")
	case err != "":
		c.Fail("ERR Invalid number of arguments specified for command")
	}
	for _, position := range specifiedPositions(shownKeys(row), args) {
		keys = append(keys, args[position])
	}
	if mayHaveNone := row.Has(command.RunsScript) || row.GuardedAt > 0; len(keys) == 0 && !mayHaveNone {
		c.Fail("ERR Invalid arguments specified for command")
	}
	return row, keys
}

// specifiedPositions finds the keys as a client would by the specifications. If the request is well
// formed and repeats no option, those are the keys that the command uses.
func specifiedPositions(keys command.KeySpec, args []string) []int {
	counted := keys
	counted.Step = 0
	if keys.CountAt > 0 && counted.Positions(args) == nil {
		return nil
	}
	if keys.Options != nil {
		keys.Find = nil
	}
	positions := keys.Positions(args)
	for _, option := range keys.Options {
		i := slices.IndexFunc(args[option.From:], func(arg string) bool { return resp.Keyword(arg) == option.Keyword })
		if i < 0 {
			continue
		}
		first := option.From + i + 1
		count := min(len(args)-first, 1)
		if option.TakesHalf {
			count = (len(args) - first) / 2
		}
		for n := range count {
			positions = append(positions, first+n)
		}
	}
	return positions
}
