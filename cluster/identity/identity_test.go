package identity

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

func founders() (a, b, c Identity) {
	blank := func(node string) Identity {
		id := New(node)
		id.Founders = []string{"a", "b", "c"}
		return id
	}
	return blank("a"), blank("b"), blank("c")
}

func found(t *testing.T, id Identity, answers ...Identity) Identity {
	t.Helper()
	id, err := id.Found(answers, level.First)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func refuses(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestFoundingTakesEveryFounder(t *testing.T) {
	a, b, c := founders()
	if !found(t, a, b).IsBlank() {
		t.Fatal("two of three founded a cluster")
	}
	first, second := found(t, a, b, c), found(t, b, c, a)
	for _, other := range []Identity{second, found(t, c, first)} {
		if err := first.Admit(other); err != nil {
			t.Error(err)
		}
	}
}

func TestAWipedNodeIsKeptOut(t *testing.T) {
	a, b, c := founders()
	a = found(t, a, b, c)
	_, wipedB, wipedC := founders()
	_, err := wipedB.Found([]Identity{wipedC, a}, level.First)
	refuses(t, err, "may not rejoin")
	wipedB.Cluster = a.Cluster
	refuses(t, a.Recognise(wipedB, b.Nonce), "does not have the data directory")
}

func TestStrangersAreRefusedByName(t *testing.T) {
	a, b, c := founders()
	x, y, z := founders()
	ours, theirs := found(t, a, b, c), found(t, y, x, z)
	refuses(t, ours.Admit(theirs), theirs.Cluster)
	refuses(t, ours.Admit(ours), `two nodes have the id "a"`)
	b.Founders = []string{"a", "b"}
	_, err := a.Found([]Identity{b, c}, level.First)
	refuses(t, err, "must be the same on every founder")
}
