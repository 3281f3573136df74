package sdk

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// The lengths of leases, in milliseconds.
const (
	// short is for a scene that waits a lease out. It bears a stall of over 2 s.
	short = 4_000
	// forever is one that no scene outlasts, nor sees renewed.
	forever = 600_000
)

// shared is a node for the scenes that do it no harm. Each names its locks and keys after itself.
var shared *harness.Node

// drivers has the command of each driver, by its name.
var drivers = map[string]func(*testing.T) *exec.Cmd{}

// register adds a driver to every scene. It has a result so that a declaration can call it.
func register(name string, command func(*testing.T) *exec.Cmd) bool {
	drivers[name] = command
	return true
}

func TestMain(m *testing.M) {
	if os.Getenv(goDriverVariable) != "" {
		driveGoClient()
		return
	}
	// Scenes mostly wait for leases to end, so more can run than there are cores.
	_ = flag.Set("test.parallel", "4")
	harness.Main(m, func(t harness.T) { shared = harness.Start(t, 1).Nodes[0] })
}

// scene is one driver's run of a scene.
type scene struct {
	*testing.T
	command func(*testing.T) *exec.Cmd
}

// play runs a scene for all drivers at once, and beside other scenes.
func play(t *testing.T, script func(s scene)) {
	t.Parallel()
	playTogether(t, func(s scene, _ func()) { script(s) }, func() {})
}

// playTogether runs a scene for all drivers at once. It calls meanwhile when each
// driver's script has called ready, or has ended.
func playTogether(t *testing.T, script func(s scene, ready func()), meanwhile func()) {
	var preparing, playing sync.WaitGroup
	defer playing.Wait()
	for name, command := range drivers {
		preparing.Add(1)
		ready := sync.OnceFunc(preparing.Done)
		playing.Go(func() {
			defer ready()
			t.Run(name, func(t *testing.T) { script(scene{t, command}, ready) })
		})
	}
	preparing.Wait()
	meanwhile()
}

// claims waits until a lock has so many holders and waiters, as a node sees it.
func (s scene) claims(node *harness.Node, name string, holders, waiters int) (info client.Info) {
	s.Helper()
	c, err := client.Dial(s.Context(), client.Options{Addrs: []string{node.Addr}, Timeout: harness.Patience})
	if err != nil {
		s.Fatal(err)
	}
	defer c.Close()
	harness.Eventually(s, fmt.Sprintf("%d holders and %d waiters of %s", holders, waiters, name), func() (err error) {
		if info, err = c.Info(s.Context(), name); err == nil && (len(info.Holders) != holders || len(info.Waiters) != waiters) {
			err = fmt.Errorf("there are %d and %d", len(info.Holders), len(info.Waiters))
		}
		return err
	})
	return info
}

// want compares a value as it prints.
func (s scene) want(what string, got, want any) {
	s.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func millis(n int) time.Duration { return time.Duration(n) * time.Millisecond }

// awaitValue waits until a key of the shared node has a value.
func (s scene) awaitValue(key, want string) {
	s.Helper()
	harness.Eventually(s, key+" to be "+want, func() error {
		if got := shared.Do("GET", key); got.Text != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}
