package failover

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

const lifetime = 150 * time.Millisecond

// voters is a cluster whose leader, z, is connected to nobody.
type voters struct {
	agreements map[string]*Agreement
	mu         sync.Mutex
	stood      []string
}

type links struct {
	*voters
	from string
}

func (l links) Remote(id string) *peer.Remote {
	if id == l.from || l.agreements[id] == nil {
		return nil
	}
	return &peer.Remote{Version: peer.LatestVersion}
}

func (l links) Send(id string, message peer.Message) {
	l.agreements[id].Receive(node(l.from), message.(peer.Suspicion))
}

func node(id string) identity.Identity { return identity.Identity{Node: id, Nonce: "of " + id} }

func newVoters(ids ...string) *voters {
	v := &voters{agreements: map[string]*Agreement{}}
	configuration := members.Configuration{{ID: "learner", Nonce: "of learner"}}
	for _, id := range append(ids, "z") {
		configuration = append(configuration, members.Member{ID: id, Nonce: node(id).Nonce, Voter: true})
	}
	for _, id := range append(ids, "learner") {
		v.agreements[id] = New(Config{
			Self: node(id), Latest: func() members.Configuration { return configuration }, Members: links{v, id}, Lifetime: lifetime,
			Stand: func(fsm.Term) {
				v.mu.Lock()
				defer v.mu.Unlock()
				v.stood = append(v.stood, id)
			},
		})
	}
	return v
}

func (v *voters) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	v.mu.Lock()
	defer v.mu.Unlock()
	if got := slices.Compact(slices.Clone(v.stood)); !slices.Equal(got, want) {
		t.Errorf("%v have stood, and not %v", got, want)
	}
}

func at(index fsm.Index) peer.Suspicion {
	return peer.Suspicion{Term: 7, LastTerm: 7, LastIndex: index}
}

func busy(s peer.Suspicion) peer.Suspicion {
	s.IsBusy = true
	return s
}

func TestWhoStands(t *testing.T) {
	for name, test := range map[string]struct {
		said []peer.Suspicion
		want string
	}{
		"the lowest id":               {[]peer.Suspicion{at(5), at(5)}, "a"},
		"the longest log":             {[]peer.Suspicion{at(5), at(6)}, "b"},
		"the latest term":             {[]peer.Suspicion{{Term: 7, LastTerm: 6, LastIndex: 9}, at(6)}, "b"},
		"one that is not busy":        {[]peer.Suspicion{busy(at(5)), at(5)}, "b"},
		"a busy one that alone can":   {[]peer.Suspicion{busy(at(6)), at(5)}, "a"},
		"of five":                     {[]peer.Suspicion{at(5), at(5), at(5), at(6)}, "d"},
		"of five, with a shorter log": {[]peer.Suspicion{at(4), at(5), at(5), busy(at(6))}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ids := []string{"a", "b", "c", "d"}[:len(test.said)]
				v := newVoters(ids...)
				for i, id := range ids {
					v.expect(t)
					v.agreements[id].Suspect(test.said[i])
				}
				v.expect(t, test.want)
				time.Sleep(lifetime)
				v.expect(t, test.want)
			})
		})
	}
}

func TestAMajorityWaitsOnlyBrieflyForTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVoters("a", "b", "c", "d")
		for _, id := range []string{"d", "c", "b"} {
			v.agreements[id].Suspect(at(5))
		}
		v.expect(t)
		time.Sleep(stragglerWait)
		v.expect(t, "b")
	})
}

func TestNobodyStandsWithoutAMajorityOfOneTermAndMoment(t *testing.T) {
	for name, other := range map[string]func(v *voters){
		"alone":          func(*voters) {},
		"with a learner": func(v *voters) { v.agreements["a"].Receive(node("learner"), at(5)) },
		"with a namesake": func(v *voters) {
			v.agreements["a"].Receive(identity.Identity{Node: "b", Nonce: "another"}, at(5))
		},
		"of another term": func(v *voters) { v.agreements["b"].Suspect(peer.Suspicion{Term: 6}) },
		"long after another": func(v *voters) {
			v.agreements["b"].Suspect(at(5))
			time.Sleep(lifetime)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				v := newVoters("a", "b")
				other(v)
				for range 10 {
					v.agreements["a"].Suspect(at(5))
					time.Sleep(peer.RedialInterval)
				}
				v.expect(t)
			})
		})
	}
}

func TestAVoterThatStopsBeingBusyDoesNotStandAsWell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVoters("a", "b")
		v.agreements["a"].Suspect(busy(at(5)))
		v.agreements["b"].Suspect(at(5))
		v.agreements["a"].Suspect(at(5))
		time.Sleep(lifetime)
		v.expect(t, "b")
	})
}
