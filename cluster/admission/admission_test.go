package admission

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// founder is node a of a and b.
type founder struct {
	*Self
	guard *Guard
	fatal error
}

func start(t *testing.T, path string) (*founder, error) {
	dir, err := storage.Open(storage.SystemDisk{}, path, "a", storage.WAL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dir.Close)
	f := &founder{}
	f.Self, err = Load(Config{
		Dir: dir, Peers: map[string]string{"a": "a:1", "b": "b:1"}, Release: fsm.Release{Level: level.Latest},
		Logger: hclog.NewNullLogger(), Fatal: func(err error) { f.fatal = err },
	})
	if err == nil {
		f.guard, err = NewGuard(f.Self, func() members.Configuration { return nil })
	}
	return f, err
}

// late is a network on which the other founder answers from some time on.
type late struct {
	Network
	from     time.Time
	maxLevel level.Level
}

func (n late) Identify(node string) (peer.Remote, error) {
	if time.Now().Before(n.from) {
		return peer.Remote{}, errors.New("it is down")
	}
	return peer.Remote{Identity: identity.Identity{Node: node, Nonce: "B", Founders: []string{"a", "b"}}, MaxLevel: n.maxLevel}, nil
}

func TestFoundingWaitsForEveryFounderAndTakesTheLowestLevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, _ := start(t, t.TempDir())
		network := late{from: time.Now().Add(time.Minute), maxLevel: level.First}
		if err := f.Enter(t.Context(), network, f.guard); err != nil {
			t.Fatal(err)
		}
		if id := f.Identity(); time.Now().Before(network.from) || id.Nonces["b"] != "B" || id.Level() != level.First {
			t.Errorf("it has founded %+v", id)
		}
	})
}

func TestADirectoryThatAPeerHasSeenALaterStateOfStopsForGood(t *testing.T) {
	path := t.TempDir()
	f, _ := start(t, path)
	if err := f.Enter(t.Context(), late{maxLevel: level.Latest}, f.guard); err != nil {
		t.Fatal(err)
	}
	self, own := f.Identity(), f.guard.Generations()
	b := identity.Identity{Node: "b", Nonce: "B", Cluster: self.Cluster}
	if err := f.guard.Meet(b, identity.Generations{}.Seeing(self.Nonce, own.Latest())); err != nil {
		t.Fatalf("the present generation is refused: %v", err)
	}
	if f.guard.Meet(b, identity.Generations{}.Seeing(self.Nonce, own.Next().Latest())) == nil || f.fatal == nil {
		t.Error("the node goes on")
	}
	f.config.Dir.Close()
	if _, err := start(t, path); err == nil || !strings.Contains(err.Error(), "old copy") {
		t.Errorf("the next start gives %v", err)
	}
}
