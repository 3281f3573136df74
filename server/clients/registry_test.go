package clients

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster"
)

type node string

func (n node) Status() cluster.Status {
	return cluster.Status{NodeID: string(n), Members: []cluster.Member{{ID: "n1"}, {ID: "n2", ClientAddress: "there:6379"}}}
}

func TestAnIDMeansNoClientOfAnotherNode(t *testing.T) {
	var here, there Registry
	here.Open(node("n1"))
	there.Open(node("n2"))
	ours, theirs := new(Client), new(Client)
	here.Add(ours, 1)
	there.Add(theirs, 1)
	if found, err := here.Find(ours.ID); found != ours || err != "" {
		t.Errorf("our own id finds %p, %q", found, err)
	}
	if found, err := here.Find(theirs.ID); found != nil || !strings.Contains(string(err), "there:6379") {
		t.Errorf("their id finds %p, %q", found, err)
	}
	here.Remove(ours)
	if found, err := here.Find(ours.ID); found != nil || err != "" {
		t.Errorf("the id of a client that has left finds %p, %q", found, err)
	}
}

func TestAFullRegistryTakesAClientOnlyOnceAnotherHasLeft(t *testing.T) {
	var r Registry
	r.Open(node("n1"))
	first, second := new(Client), new(Client)
	if !r.Add(first, 1) || r.Add(second, 1) {
		t.Fatal("it does not take exactly one client")
	}
	r.Remove(first)
	if !r.Add(second, 1) || second.ID != first.ID+1 {
		t.Errorf("the ids are %d and %d", first.ID, second.ID)
	}
}
