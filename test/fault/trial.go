package fault

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Violation is a broken promise, or a check that could not be finished.
type Violation struct {
	// Checker names what found it.
	Checker string
	Detail  string
}

// trial is the harness.T of a round. Its failures are findings, which a test with
// a planted bug hopes for, and its files outlive it.
type trial struct {
	dir string

	mu         sync.Mutex
	violations []Violation
	cleanups   []func()
}

// run calls body and then the cleanups, each where Fatalf can end it.
func (t *trial) run(body func()) {
	apart := func(f func()) {
		var done sync.WaitGroup
		done.Go(f)
		done.Wait()
	}
	apart(body)
	for _, cleanup := range slices.Backward(t.cleanups) {
		apart(cleanup)
	}
}

func (t *trial) add(v Violation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations = append(t.violations, v)
}

func (t *trial) Helper() {}

func (t *trial) Cleanup(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cleanups = append(t.cleanups, f)
}

// Logf drops the harness's excerpts of the nodes' logs, which are kept whole.
func (t *trial) Logf(string, ...any) {}

func (t *trial) TempDir() string {
	dir, err := os.MkdirTemp(t.dir, "files")
	if err != nil {
		t.Fatalf("%v", err)
	}
	return dir
}

func (t *trial) Failed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.violations) > 0
}

func (t *trial) Errorf(format string, args ...any) {
	t.add(Violation{"harness", fmt.Sprintf(format, args...)})
}

func (t *trial) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

// Try runs something that needs a harness.T outside any test, and returns its first failure.
// Its temporary files are removed.
func Try(do func(harness.T)) error {
	dir, err := os.MkdirTemp("", "latchkey")
	if err != nil {
		return err
	}
	t := &trial{dir: dir}
	t.run(func() { do(t) })
	if t.Failed() {
		err = errors.New(t.violations[0].Detail)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
