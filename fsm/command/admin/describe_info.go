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
	keys := shownKeys(row)
	w.Count(keys.First)
	w.Count(keys.Last)
	w.Count(keys.Step)
	categories := row.Categories().Names()
	for i := range categories {
		categories[i] = "@" + categories[i]
	}
	writeStatusSet(w, categories)
	tips := row.Tips.Names()
	w.Set(len(tips))
	for _, tip := range tips {
		w.Bulk(tip)
	}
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
		{"movablekeys", shownKeys(s).Movable()},
	} {
		if flag.set {
			names = append(names, flag.name)
		}
	}
	return names
}
