package leader

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/clock"
	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/master"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

const term = 3

// scene is all that surrounds a Leadership: a log that commits at once, a real state
// machine, and followers that answer each probe.
type scene struct {
	*Leadership
	t   *testing.T
	ctx context.Context
	// end ends the term, and ended is closed once Run has returned.
	end   context.CancelFunc
	ended chan struct{}

	mu        sync.Mutex
	machine   *fsm.Machine
	members   members.Configuration
	others    map[string]*other
	successor string
	// overruledBy is a later leader's configuration, which arrives during the next change.
	overruledBy members.Configuration
	isDeposed   atomic.Bool
	// isBusy has the replica at an entry that never ends.
	isBusy atomic.Bool
}

// other is how a follower behaves.
type other struct {
	isSilent, isBehind bool
	maxLevel           level.Level
	wallAhead          time.Duration
}

// lead runs a test once node a leads the voters that are named by the letters of followers.
func lead(t *testing.T, followers string, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{t: t, ended: make(chan struct{}), machine: fsm.New(fsm.NoObserver{}), others: map[string]*other{}}
		s.ctx, s.end = context.WithCancel(t.Context())
		for _, letter := range "a" + followers {
			id := string(letter)
			s.members, s.others[id] = append(s.members, members.Member{ID: id, Nonce: id, Address: id, Voter: true}), &other{maxLevel: level.First}
		}
		began := time.Now()
		s.Leadership = New(fakeLog{s}, Config{
			LeadShard: func(context.Context) {},
			Self:      identity.Identity{Node: "a"}, Replica: s, Members: s,
			Abilities: Abilities{Level: level.Latest, FounderMemory: func(string) limits.Memory { return 0 }},
			Master:    master.NewTracker(master.Config{Incarnation: func() ticket.Incarnation { return 0 }}),
			Clock:     clock.New(func() time.Duration { return time.Since(began) }), WallClock: time.Now,
			HasCaughtUp: func() bool { return false }, Foresee: func(fsm.Index) (fsm.Progress, error) { return fsm.Progress{}, nil },
			Random: rand.Uint64, Logger: hclog.NewNullLogger(), TakeReading: func(string, fsm.Term, logical.Time) {},
		})
		go func() {
			defer close(s.ended)
			s.Run()
		}()
		time.Sleep(time.Second)
		if !s.IsReady() {
			t.Fatal("the leader is not ready")
		}
		test(s)
	})
}

// set changes how followers behave, and lets a second pass.
func (s *scene) set(ids string, change func(*other)) {
	s.setNow(ids, change)
	time.Sleep(time.Second)
}

func (s *scene) setNow(ids string, change func(*other)) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		change(s.others[string(id)])
	}
}

func silence(o *other) { o.isSilent = true }

func (s *scene) other(id string) other {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.others[id]
}

func (s *scene) Inspect(look func(*fsm.Machine, logical.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	look(s.machine, 0)
}

func (s *scene) InspectUntil(ctx context.Context, look func(*fsm.Machine, logical.Time)) bool {
	if s.isBusy.Load() {
		<-ctx.Done()
		return false
	}
	s.Inspect(look)
	return true
}

func (s *scene) offset() (logged logical.Offset) {
	s.Inspect(func(m *fsm.Machine, _ logical.Time) { logged = m.Progress().Clock.Offset })
	return logged
}

func (s *scene) Applied() (index fsm.Index) {
	s.Inspect(func(m *fsm.Machine, _ logical.Time) { index = m.Progress().Index })
	return index
}

func (s *scene) Level() (reached level.Level) {
	s.Inspect(func(m *fsm.Machine, _ logical.Time) { reached = m.Level() })
	return reached
}

func (s *scene) Announced() (all []fsm.Member) {
	s.Inspect(func(m *fsm.Machine, _ logical.Time) { all = slices.Clone(m.Members()) })
	return all
}

func (s *scene) Relink() members.Configuration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.members)
}

func (s *scene) AnnouncedAddress(m members.Member) string { return m.Address }

func (s *scene) Remote(id string) *peer.Remote {
	return &peer.Remote{Version: peer.LatestVersion, MaxLevel: s.other(id).maxLevel}
}

func (s *scene) Send(id string, message peer.Message) {
	o, probe := s.other(id), message.(peer.Probe)
	ack := peer.Ack{Term: term, Sent: probe.Sent, Wall: logical.Unix(time.Now().Add(o.wallAhead).UnixMilli())}
	if !o.isBehind {
		ack.Applied = s.Applied()
	}
	if !o.isSilent {
		time.AfterFunc(time.Millisecond, func() { s.Acknowledged(identity.Identity{Node: id, Nonce: id}, ack) })
	}
}

type fakeLog struct{ *scene }

func (l fakeLog) Context() context.Context            { return l.ctx }
func (fakeLog) Term() fsm.Term                        { return term }
func (l fakeLog) IsCurrent() bool                     { return !l.isDeposed.Load() }
func (l fakeLog) CommitIndex() fsm.Index              { return l.Applied() }
func (fakeLog) Barrier() (fsm.Index, error)           { return 0, nil }
func (fakeLog) AwaitApplied(fsm.Index) error          { return nil }
func (fakeLog) Ready(fsm.Index, func(id string) bool) {}
func (fakeLog) HasRoom() bool                         { return true }
func (fakeLog) Expect(string)                         {}
func (l fakeLog) Matched(string) fsm.Index            { return l.Applied() }
func (l fakeLog) HasCaughtUp(id string) bool          { return !l.other(id).isBehind }

func (l fakeLog) Append(data []byte) func() (fsm.Index, error) {
	entry, err := fsm.DecodeEntry(data)
	l.mu.Lock()
	defer l.mu.Unlock()
	index := l.machine.Progress().Index + 1
	l.machine.Apply(index, term, entry, nil)
	l.ExpectDeadline(l.machine.State().NextDeadline())
	return func() (fsm.Index, error) { return index, err }
}

func (l fakeLog) Put(m members.Member) (fsm.Index, error) {
	_, _ = l.Remove(m.ID)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.members = append(l.members, m)
	if l.others[m.ID] == nil {
		l.others[m.ID] = &other{isBehind: true, maxLevel: level.First}
	}
	return 1, nil
}

func (l fakeLog) Remove(id string) (fsm.Index, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.overruledBy != nil {
		l.members = l.overruledBy
		l.isDeposed.Store(true)
		return 0, ErrChanged
	}
	l.members = slices.DeleteFunc(l.members, func(m members.Member) bool { return m.ID == id })
	return 1, nil
}

func (l fakeLog) HandOver(successor string) error {
	l.successor = successor
	return nil
}
