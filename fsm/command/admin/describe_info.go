package admin

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// writeInfos writes what COMMAND INFO says of each row, and a null for a nil one.
func writeInfos(w *resp.Writer, rows []*command.Spec) {
	w.Array(len(rows))
	for _, row := range rows {
		if row == nil || w.Full() {
			w.Null()
		} else {
			writeInfo(w, row)
		}
	}
}

func writeInfo(w *resp.Writer, row *command.Spec) {
	w.Array(10)
	w.Bulk(row.Name)
	w.Count(row.Arity)
	writeStatusSet(w, specFlags(row))
	w.Count(row.Keys.First)
	w.Count(row.Keys.Last)
	w.Count(row.Keys.Step)
	categories := row.Categories().Names()
	for i := range categories {
		categories[i] = "@" + categories[i]
	}
	writeStatusSet(w, categories)
	w.Set(0) // tips are for the clients of a sharded cluster
	writeKeySpecs(w, row)
	if len(row.Subcommands) == 0 {
		w.Set(0)
	} else {
		writeInfos(w, row.Subcommands)
	}
}

func writeStatusSet(w *resp.Writer, names []string) {
	w.Set(len(names))
	for _, name := range names {
		w.Status(name)
	}
}

// specFlags returns those of Redis's flags that mean something here.
func specFlags(s *command.Spec) (names []string) {
	categories := s.Categories()
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"write", categories&command.CategoryWrite != 0},
		{"readonly", categories&command.CategoryRead != 0 || (s.Keys.Any() && categories&command.CategoryScripting != 0 && !s.ChangesKeys())},
		{"denyoom", s.Has(command.Grows)},
		{"admin", s.Has(command.Admin)},
		{"pubsub", categories&command.CategoryPubSub != 0},
		{"noscript", s.Has(command.NoScript)},
		{"blocking", s.Has(command.Blocking)},
		{"fast", s.Has(command.Fast)},
		{"movablekeys", s.Keys.Movable()},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}

// keyFlags says the most that the command may do to any of its keys.
func keyFlags(s *command.Spec) []string {
	if s.ChangesKeys() {
		return []string{"RW", "access", "update"}
	}
	return []string{"RO", "access"}
}

// keyRule is half of a key specification: where to begin, or how to go on.
type keyRule struct {
	kind    string
	names   []string
	numbers []int
}

func writeKeySpecs(w *resp.Writer, row *command.Spec) {
	var specs [][2]keyRule
	index := func(position int) keyRule { return keyRule{"index", []string{"index"}, []int{position}} }
	keys := row.Keys
	if keys.Step > 0 {
		last := keys.Last
		if last >= 0 {
			last -= keys.First
		}
		specs = append(specs, [2]keyRule{index(keys.First), {"range", []string{"lastkey", "keystep", "limit"}, []int{last, keys.Step, 0}}})
	}
	if keys.CountAt > 0 {
		specs = append(specs, [2]keyRule{index(keys.CountAt), {"keynum", []string{"keynumidx", "firstkey", "keystep"}, []int{0, 1, 1 + keys.ValuesEach}}})
	}
	if keys.Find != nil { // "unknown" tells a client to ask COMMAND GETKEYS
		specs = append(specs, [2]keyRule{{kind: "unknown"}, {kind: "unknown"}})
	}

	w.Set(len(specs))
	for _, spec := range specs {
		w.Map(3)
		w.Bulk("flags")
		writeStatusSet(w, keyFlags(row))
		w.Bulk("begin_search")
		spec[0].write(w)
		w.Bulk("find_keys")
		spec[1].write(w)
	}
}

func (r keyRule) write(w *resp.Writer) {
	w.Map(2)
	w.Field("type").Bulk(r.kind)
	w.Field("spec").Map(len(r.names))
	for i, name := range r.names {
		w.Bulk(name)
		w.Count(r.numbers[i])
	}
}
