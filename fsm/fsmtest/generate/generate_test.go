package generate_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

var generator = generate.Generator{Rows: generate.Rows(fsm.NewTable()), Founded: fsmtest.Epoch}

// alwaysRefused are the rows that have nothing to do here, and say so.
var alwaysRefused = []string{"memory|doctor", "memory|malloc-stats", "memory|purge", "object|freq", "script|kill", "function|kill"}

// succeeds reports whether any request for a row gets past its checks.
func succeeds(t *testing.T, row *command.Spec) (ok bool, lastError string) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 40 {
		cluster := fsmtest.New(t, fsm.NoObserver{})
		for _, args := range generate.Fixture(random) {
			if reply, _ := cluster.Do(args...); strings.HasPrefix(reply, "-") {
				t.Fatalf("the fixture's %q gets %s", args, reply)
			}
		}
		for range 50 {
			reply, _ := cluster.Do(generator.For(random, row)...)
			if reply != "" && reply[0] != '-' {
				return true, ""
			}
			lastError = reply
		}
	}
	return false, lastError
}

func TestEveryRowSucceedsSometimes(t *testing.T) {
	for _, row := range generator.Rows {
		if slices.Contains(alwaysRefused, row.Name) {
			continue
		}
		if ok, lastError := succeeds(t, row); !ok {
			t.Errorf("%s never succeeds. Its values may need a pool, or its keys a fixture. Last error: %s", row.Title(), lastError)
		}
	}
}

func TestArityAndKeysAgreeWithSyntax(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, row := range generator.Rows {
		lengths := map[int]bool{}
		for range 200 {
			args, keys := generator.WellFormed(random, row)
			if lengths[len(args)] = true; !row.Accepts(len(args)) {
				t.Errorf("%q follows the Syntax, but not the Arity %d", args, row.Arity)
				break
			}
			if found := row.Keys.Positions(args); !slices.Equal(slices.Sorted(slices.Values(found)), keys) {
				t.Errorf("%q has keys at %v by its Syntax, and at %v by its KeySpec", args, keys, found)
				break
			}
		}
		// A row that holds subcommands, or another command, is longer for their sake.
		holdsOthers := len(row.Subcommands) > 0 || strings.Contains(row.Syntax, "command ")
		if row.Arity < 0 && !holdsOthers && (len(lengths) == 1 || !lengths[-row.Arity]) {
			t.Errorf("%s has the Arity %d, but its Syntax gives the lengths %v", row.Title(), row.Arity, lengths)
		}
	}
}

func TestAScriptCanSendEveryRequest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, row := range fsm.NewTable().Rows() {
		for range 300 {
			if args, _ := generator.WellFormed(random, row); len(args) >= lua.MaxResults {
				t.Fatalf("a request for %s has %d arguments, more than Lua unpacks", row.Title(), len(args))
			}
		}
	}
}
