package harness

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// Main is for a TestMain whose tests or examples share what setUp starts.
func Main(m *testing.M, setUp func(T)) {
	t := &mainT{}
	setUp(t)
	if m.Run() != 0 {
		t.failed.Store(true)
	}
	t.exit()
}

// mainT is a T that lasts as long as the program.
type mainT struct {
	failed   atomic.Bool
	exiting  sync.Once
	cleanups []func()
}

func (t *mainT) Helper()          {}
func (t *mainT) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }
func (t *mainT) Failed() bool     { return t.failed.Load() }

func (t *mainT) TempDir() string {
	dir, err := os.MkdirTemp("", "latchkey")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *mainT) Logf(format string, args ...any) { fmt.Printf(format+"\n", args...) }

func (t *mainT) Errorf(format string, args ...any) {
	t.failed.Store(true)
	t.Logf(format, args...)
}

func (t *mainT) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	t.exit()
}

func (t *mainT) exit() {
	t.exiting.Do(func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
		if t.Failed() {
			os.Exit(1)
		}
		os.Exit(0)
	})
}
