package harness

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Root returns the top folder of the checkout.
func Root(t T) string {
	t.Helper()
	root, err := findRoot()
	if err != nil {
		t.Fatalf("finding the checkout: %v", err)
	}
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Long skips a test unless the longer suites were asked for. Its name must
// start with TestLong, which is how CI selects them.
func Long(t testing.TB) {
	t.Helper()
	if !strings.HasPrefix(t.Name(), "TestLong") {
		t.Fatal("a long test's name must start with TestLong")
	}
	if os.Getenv("LATCHKEY_LONG_TESTS") != "1" {
		t.Skip("runs with LATCHKEY_LONG_TESTS=1")
	}
}

// NodeBinary returns the path of latchkey-node, built from this checkout.
func NodeBinary(t T) string {
	t.Helper()
	if isTestingRelease() {
		return binary(t, buildReleasedNode)
	}
	return binary(t, buildNode)
}

// ToolBinary returns the path of latchkey, built from this checkout.
func ToolBinary(t T) string {
	t.Helper()
	if isTestingRelease() {
		return binary(t, buildReleasedTool)
	}
	return binary(t, buildTool)
}

// Build builds a package of this checkout, with more flags for go build, and
// returns the program's path. Different builds need different names.
func Build(t T, name, pkg string, flags ...string) string {
	t.Helper()
	return binary(t, func() (string, error) { return build(name, pkg, flags...) })
}

var (
	buildNode = sync.OnceValues(func() (string, error) { return build("latchkey-node", "./cmd/node") })
	buildTool = sync.OnceValues(func() (string, error) { return build("latchkey", "./cmd/latchkey") })
)

func binary(t T, built func() (string, error)) string {
	t.Helper()
	path, err := built()
	if err != nil {
		t.Fatalf("%v", err)
	}
	return path
}

// build writes to a folder that outlives the test, because go build does not
// link again when its target is current.
func build(name, pkg string, extra ...string) (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	variant, flags, cgo := "plain", []string{"-buildvcs=false"}, "CGO_ENABLED=0"
	if Race() {
		variant, flags, cgo = "race", append(flags, "-race"), "CGO_ENABLED=1"
	}
	path := filepath.Join(root, ".tools", "test", variant, name)
	lock, err := lockFor(path)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, extra, []string{pkg})...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	return path, nil
}

// lockFor keeps packages that are tested in parallel from writing a file at once.
func lockFor(path string) (io.Closer, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// dependOnSources opens every source folder. go test reuses a result until
// something that the test imported or opened changes, and a black-box test
// imports little of the product.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return err
	})
}

// Race reports whether this program, and so each binary that it builds, has the
// race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
