package peer

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

func TestPeersAgreeOnWhatBothSpeak(t *testing.T) {
	m := NewMesh(Config{Self: func() identity.Identity { return identity.Identity{Node: "here"} }})
	for _, c := range []struct {
		abilities string
		version   Version
		maxLevel  level.Level
		refusal   string
	}{
		{`"version":1`, 1, 1, ""},
		{`"version":1,"latest_version":2,"max_level":2`, 2, 2, ""},
		{`"version":2,"latest_version":99,"max_level":7,"novelty":[]`, LatestVersion, 7, ""},
		{`"version":98,"latest_version":99`, LatestVersion, 1, `needs peer protocol version 98 or later`},
	} {
		var hello greeting
		if err := json.Unmarshal([]byte(`{"purpose":"identity","to":"here",`+c.abilities+`}`), &hello); err != nil {
			t.Fatal(err)
		}
		if remote := hello.remote(); remote.Version != c.version || remote.MaxLevel != c.maxLevel {
			t.Errorf("%s is taken for %+v", c.abilities, remote)
		}
		if reply, _ := m.welcome(hello); !strings.Contains(reply.Refusal, c.refusal) || (reply.Refusal == "") != (c.refusal == "") {
			t.Errorf("%s is answered with %q", c.abilities, reply.Refusal)
		}
	}
}
