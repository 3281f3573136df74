package fsm_test

import (
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/backup"
)

func soundSetup() *backup.Setup {
	return &backup.Setup{
		Users:    []backup.User{{Name: "default", Rules: []string{"on", "nopass", "~*", "&*", "+@all"}}, {Name: "shop", Rules: []string{"on", "(+get ~a)"}}},
		Settings: []backup.Setting{{Name: "hz", Value: "20"}},
		Feeds:    []backup.Feed{{Stream: "feed", Events: []string{"set"}, MaxLen: 5, Seq: 3}},
	}
}

// commitAll stages a key and a setup, and returns the reply to COMMITALL.
func (r *restoring) commitAll(setup []byte) string {
	r.begin("REPLACE")
	r.stage(listChunk(backup.Key{Name: "k"}, "a"))
	r.expect("OK", "RAFT.RESTORE STAGE r 2", string(setup), "MORE")
	defer r.Check()
	return r.Value("RAFT.RESTORE", "COMMITALL", "r", "3").Text
}

func TestAnUnsoundSetupChangesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*backup.Setup){
		"no administrator":    func(s *backup.Setup) { s.Users[0].Rules = []string{"off"} },
		"no default user":     func(s *backup.Setup) { s.Users = s.Users[1:] },
		"a bad rule":          func(s *backup.Setup) { s.Users[1].Rules = []string{"#abc"} },
		"an unknown setting":  func(s *backup.Setup) { s.Settings[0].Name = "colour" },
		"a bad value":         func(s *backup.Setup) { s.Settings[0].Value = "many" },
		"an unknown event":    func(s *backup.Setup) { s.Feeds[0].Events = []string{"party"} },
		"a feed of no length": func(s *backup.Setup) { s.Feeds[0].MaxLen = 0 },
		"a feed twice":        func(s *backup.Setup) { s.Feeds = append(s.Feeds, s.Feeds[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			r, setup := newRestoring(t), soundSetup()
			spoil(setup)
			r.expect("OK", "SET k old")
			if reply := r.commitAll(setup.Encode()); reply == "OK" {
				t.Fatal("it was taken")
			}
			r.expect(`"old"`, "GET k")
			r.expect(`["default"]`, "ACL USERS")
			r.expect(`["hz", "10"]`, "CONFIG GET hz")
			r.expect("[]", "FEED.LIST")
		})
	}
}

func TestASetupTakesEffectOnce(t *testing.T) {
	r := newRestoring(t)
	r.expect("OK", "FEED.CREATE other")
	r.expect("OK", "SET feed text")
	if reply := r.commitAll(soundSetup().Encode()); reply != "OK" {
		t.Fatal(reply)
	}
	r.expect("(integer) 0", "EXISTS other")
	r.expect("OK", "CONFIG SET hz 30")
	r.expect("OK", "RAFT.RESTORE COMMITALL r 3")
	r.expect(`["hz", "30"]`, "CONFIG GET hz")
	r.expect("(integer) 1", "XLEN feed")
}

func TestTheLastBackupIsNeitherEarlierNorInTheFuture(t *testing.T) {
	r := newRestoring(t)
	now := int64(fsmtest.Epoch)
	for _, step := range [][2]int64{{now - 5, now - 5}, {now - 9, now - 5}, {2 * now, now}} {
		r.expect("OK", "RAFT.BACKEDUP", strconv.FormatInt(step[0], 10))
		if got := int64(r.Machine().Figures().LastBackup); got != step[1] {
			t.Errorf("after %d it is %d, not %d", step[0], got, step[1])
		}
	}
	r.Check()
}

func FuzzSetup(f *testing.F) {
	f.Add(soundSetup().Encode())
	f.Fuzz(func(t *testing.T, setup []byte) {
		if r := newRestoring(t); r.commitAll(setup) == "OK" {
			r.Do("SET", "k", "v")
			r.Check()
		}
	})
}
