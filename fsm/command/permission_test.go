package command_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

func TestARowSaysWhatRightsItNeeds(t *testing.T) {
	table := fsm.NewTable()
	for line, want := range map[string]string{
		"GET a":                          "r:a",
		"GETDEL a":                       "rw:a",
		"EXISTS a b":                     ":a :b",
		"SET a 1":                        "w:a",
		"SET a 1 get":                    "rw:a",
		"BITFIELD a GET u8 0":            "r:a",
		"BITFIELD a incrby u8 0 1":       "rw:a",
		"SUNIONSTORE a b c":              "w:a r:b r:c",
		"LMOVE a b LEFT LEFT":            "rw:a w:b",
		"SORT a STORE b":                 "r:a w:b",
		"PUBLISH a b":                    "&a",
		"LOCK.CHECK a 1":                 "r:a",
		"LOCK.ACQUIREALL 2 a b owner 10": "w:a w:b",
		"LOCK.ACQUIREALL 9 a b owner 10": "",
		"LOCK.GUARD a 1 GET b":           "w:a",
		"LOCK.SCAN 0":                    "",
	} {
		args := strings.Fields(line)
		request := table.Named(args[0]).Request(args)
		var got []string
		for _, key := range request.Keys {
			got = append(got, [...]string{acl.Read: "r", acl.Write: "w", acl.Read | acl.Write: "rw"}[key.Access]+":"+key.Name)
		}
		for _, channel := range request.Channels {
			got = append(got, "&"+channel)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s needs %q, want %q", line, got, want)
		}
	}
}

// A row that left out its lock's name would let any user reach every lock.
func TestEveryRowThatNamesALockSaysWhere(t *testing.T) {
	for _, row := range fsm.NewTable().Rows() {
		if namesLock := row.Group == "lock" && strings.Contains(row.Syntax, "name"); row.Keys.NamesLocks() != namesLock {
			t.Errorf("%s has the syntax %q, and NamesLocks is %v", row.Name, row.Syntax, !namesLock)
		}
	}
}

func TestAGuardHasTheKeysOfTheCommandThatItRuns(t *testing.T) {
	table := fsm.NewTable(command.Spec{Name: "watch", Arity: -2, Keys: command.AllKeys})
	for guarded, want := range map[string]string{
		"MSET a 1 b 2":         "[4 6]",
		"EVAL script 1 a":      "[6]",
		"GET a b":              "[]",
		"UNKNOWN a":            "[]",
		"WATCH a":              "[]",
		"LOCK.GUARD n 1 GET a": "[]",
	} {
		args := strings.Fields("LOCK.GUARD name 1 " + guarded)
		if got := fmt.Sprint(table.Named(args[0]).Keys.Positions(args)); got != want {
			t.Errorf("guarding %s has keys at %s, want %s", guarded, got, want)
		}
	}
}
