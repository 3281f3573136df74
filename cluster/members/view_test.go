package members

import (
	"slices"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
)

func newView(latest *Configuration, given map[string]string) *View {
	self := identity.Identity{Node: "a", Nonce: "A", Nonces: map[string]string{"a": "A", "b": "B"}}
	return NewView(Config{Self: func() identity.Identity { return self }, Given: given, Latest: func() Configuration { return *latest }})
}

func TestAnAddressIsKeptForAMemberThatTheConfigurationLacksAsYet(t *testing.T) {
	var latest Configuration
	v := newView(&latest, nil)
	v.Greeted(identity.Identity{Node: "c", Nonce: "C"}, "moved:1")
	latest = Configuration{{ID: "c", Nonce: "C", Address: "logged:1"}}
	if got := v.Locate("c").Addresses; !slices.Equal(got, []string{"moved:1"}) {
		t.Errorf("it would dial %s", got)
	}
}

func TestAGivenAddressStandsAloneOnlyForItsFounder(t *testing.T) {
	for nonce, want := range map[string][]string{"B": {"given:1"}, "a replacement": {"given:1", "logged:1"}} {
		v := newView(&Configuration{{ID: "b", Nonce: nonce, Address: "logged:1"}}, map[string]string{"b": "given:1"})
		if got := v.Locate("b").Addresses; !slices.Equal(got, want) {
			t.Errorf("for %s it would dial %s", nonce, got)
		}
	}
}

func TestAConfigurationFromBeforeANodeJoinedDoesNotRemoveIt(t *testing.T) {
	v, newcomer := newView(nil, nil), identity.Identity{Node: "c", Nonce: "C", Joined: 9}
	v.Commit(Configuration{{ID: "a", Nonce: "A"}}, 8)
	if v.WasRemoved(newcomer) {
		t.Error("it is removed before it has joined")
	}
	v.Commit(Configuration{{ID: "c", Nonce: "another"}}, 12)
	select {
	case <-v.Removed():
	default:
		t.Error("this node does not know that it is removed")
	}
	if !v.WasRemoved(newcomer) {
		t.Error("it is a member although another directory has its name")
	}
}

func TestLinksFollowTheConfiguration(t *testing.T) {
	latest := Configuration{{ID: "a", Nonce: "A"}, {ID: "b", Nonce: "B"}, {ID: "c", Nonce: "C"}, {ID: "reserved"}}
	v := newView(&latest, nil)
	var events []string
	v.Connect = func(_, nonce string) *peer.Link {
		events = append(events, "open "+nonce)
		return &peer.Link{Nonce: nonce, Close: func() { events = append(events, "close "+nonce) }}
	}
	v.Relink()
	latest[2].Nonce = "C2"
	v.Relink()
	if want := []string{"open B", "open C", "open C2", "close C"}; !slices.Equal(events, want) {
		t.Errorf("got %v, want %v", events, want)
	}
}
