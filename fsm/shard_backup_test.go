package fsm_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

func TestAPartOfABackupHasOnlyTheSlotsThatAreWantedAndServed(t *testing.T) {
	a := fsmtest.New(t, fsm.NoObserver{})
	// {a} is in slot 15495, and {b} in 3300.
	expectReplies(t, a, "MSET {foo}k 1 {a}k 2 {b}k 3", "OK", "FEED.CREATE {a}feed PREFIX {a}k", "OK", "FEED.CREATE {b}feed PREFIX {b}k", "OK")
	freeze(a, pair(t, a), tagSlot, tagSlot)
	var file bytes.Buffer
	if err := a.Machine().Snapshot().WriteBackup(&file, "test", 0, backup.Scope{Slots: slot.SetOf(slot.Range{First: 9000, Last: 16383})}); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(file.String(), "{a}k") || strings.Contains(file.String(), "{b}") || strings.Contains(file.String(), "{foo}") {
		t.Errorf("the part is %q", file.String())
	}
	part, err := backup.Open(&file)
	if err != nil || part.Slots.String() != "9000-12181,12183-16383" || part.Keys != 2 || len(part.Setup.Feeds) != 1 {
		t.Errorf("the part is %+v, %v", part, err)
	}
}

func TestAShardRestoresOnlyItsOwnSlots(t *testing.T) {
	a := newRestoring(t)
	b := pair(t, a.Cluster)
	freeze(a.Cluster, b, tagSlot, tagSlot)
	const rest = "0-12181,12183-16383"
	a.expect("(error) MOVING", "RAFT.RESTORE BEGINSLOTS r REPLACE "+rest)
	a.expect("(error) TRYAGAIN", "RAFT.RESTORE BEGINSLOTS r ONEKEY "+tagSlot)
	a.Do(deliver(a.Cluster, b)...)
	a.expect("(error) MOVING", "RAFT.RESTORE BEGINSLOTS r REPLACE 0-16383")
	a.expect("(error) MOVED 12182 b:1", "RAFT.RESTORE BEGINSLOTS r ONEKEY "+tagSlot)
	a.expect("(error) ERR slots must", "RAFT.RESTORE BEGINSLOTS r REPLACE 9-3")
	for _, key := range []backup.Key{{Name: "foo"}, {DB: 1, Name: "a"}} {
		a.expect("OK", "RAFT.RESTORE BEGINSLOTS r REPLACE "+rest)
		a.expect("(error) ERR the key", "RAFT.RESTORE STAGE r 0", listChunk(key, "x"))
		a.expect("(error) ERR there is no such restore", "RAFT.RESTORE CHECK r")
	}

	a.expect("OK", "RAFT.RESTORE BEGINSLOTS r REPLACE "+rest)
	a.stage(listChunk(backup.Key{Name: "a"}, "x"))
	a.expect("(error) ERR RAFT.FOLLOW BEGIN cannot", "RAFT.FOLLOW BEGIN f 1000 r 2")
	setup := backup.Setup{Feeds: []backup.Feed{{Stream: "{foo}feed", Prefix: "{foo}", MaxLen: 1}}}
	a.expect("OK", "RAFT.RESTORE STAGE r 2", string(setup.Encode()), "MORE")
	a.expect("(error) ERR the feed", "RAFT.RESTORE COMMITALL r 3")
}

func TestNoSlotLeavesOrArrivesDuringARestore(t *testing.T) {
	a := newRestoring(t)
	b := pair(t, a.Cluster)
	a.expect("OK", "SET foo 1")
	freeze(a.Cluster, b, tagSlot, tagSlot)
	a.Do(deliver(a.Cluster, b)...)
	a.expect("OK", "RAFT.RESTORE BEGINSLOTS r REPLACE 0-12181,12183-16383")
	a.stage(listChunk(backup.Key{Name: "a"}, "x"), listChunk(backup.Key{Name: "b"}, "y"))

	freeze(b, a.Cluster, tagSlot, tagSlot)
	b.Do(deliver(b, a.Cluster)...)
	expectReplies(t, b, "GET foo", `"1"`)
	freeze(a.Cluster, b, "3300", "3300")
	if shardsOf(a.Cluster).Outgoing != nil {
		t.Fatal("a slot is frozen")
	}
	a.commit("OK")
	a.expect("(integer) 1", "RAFT.RESTORE END r")

	a.Do(shards.Freeze) // which finds the restored keys by their slots
	a.Do(deliver(a.Cluster, b)...)
	expectReplies(t, b, "LINDEX b 0", `"y"`)
	a.expect(`["a"]`, "KEYS *")
}
