package compat

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestTiesAndSpellingsHideNothingElse(t *testing.T) {
	list := func(texts string) resp.Value {
		v := resp.Value{Type: '*'}
		for text := range strings.FieldsSeq(texts) {
			v.Items = append(v.Items, resp.Value{Type: '$', Text: text})
		}
		return v
	}
	page := func(texts string) resp.Value {
		return resp.Value{Type: '*', Items: []resp.Value{{Type: '$', Text: "0"}, list(texts)}}
	}
	const search = "GEOSEARCH z FROMMEMBER a BYRADIUS 1 km COUNT 2"
	for _, c := range []struct {
		command, witness string
		ours, theirs     resp.Value
		agrees           bool
	}{
		{"ZSCAN z 0", "a 0.1 b 1", page("a 0.1 b 1"), page("b 1 a 0.10000000000000001"), true},
		{"ZSCAN z 0", "a 0.1 b 1", page("a 0.10 b 1"), page("b 1 a 0.10000000000000001"), false},
		{"ZSCAN z 0", "a 0.1 b 1", page("a 0.1 b 1"), page("b 1 a 0.10000000000000002"), false},
		{"ZSCAN z 0", "a 0.1 b 1", page("a 0.1"), page("b 1 a 0.10000000000000001"), false},
		{"SORT z ALPHA", "", list("a a\x00b aa"), list("a\x00b a aa"), true},
		{"SORT z ALPHA", "", list("a aa a\x00b"), list("a\x00b a aa"), false},
		{"SORT z", "", list("1 1\x00b"), list("1\x00b 1"), false},
		{search, "a 0 b 0 c 0 d 9", list("a b"), list("c a"), true},
		{search, "a 0 b 0 c 0 d 9", list("a d"), list("c a"), false},
		{search, "a 0 b 0 c 0 d 9", list("a a"), list("c a"), false},
		{search, "a 0 b 0 c 0 d 9", list("a e"), list("c a"), false},
		{search, "a 0 b 0 c 0 d 9", list("a"), list("c a"), false},
		{search + " ANY", "a 0 b 0 c 0 d 9", list("a b"), list("c a"), false},
	} {
		x := exchange{args: strings.Fields(c.command), ours: c.ours, theirs: c.theirs, witness: list(c.witness)}
		if x.agrees() != c.agrees {
			t.Errorf("%s: that %s agrees with %s should be %t", c.command, c.ours, c.theirs, c.agrees)
		}
	}
}

func TestAFailedBitfieldAbortsOnlyByCreatingTheKey(t *testing.T) {
	aborts := func(conn *realredis.Conn) bool {
		conn.Do("WATCH", "k")
		conn.Do("BITFIELD", "k", "OVERFLOW", "FAIL", "INCRBY", "u1", "8", "2")
		conn.Do("MULTI")
		return conn.Do("EXEC").Null
	}
	theirs, ours := realredis.Start8(t).Dial(t), harness.Start(t, 1).Nodes[0].Dial(t)
	if here, there := aborts(ours), aborts(theirs); !here || there {
		t.Errorf("with a new key, Latchkey aborts: %t, and Redis: %t", here, there)
	}
	if here, there := aborts(ours), aborts(theirs); here || there {
		t.Errorf("with a key that exists, Latchkey aborts: %t, and Redis: %t", here, there)
	}
}
