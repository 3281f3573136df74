package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// Release is the commit of the last release, and the version that its programs report.
const Release = "d957bc7"

// ReleasedNode returns the path of the last release's latchkey-node, built from git's history.
func ReleasedNode(t testing.TB) string {
	t.Helper()
	needHistory(t)
	return binary(t, buildReleasedNode)
}

// ReleasedTool is ReleasedNode for latchkey.
func ReleasedTool(t testing.TB) string {
	t.Helper()
	needHistory(t)
	return binary(t, buildReleasedTool)
}

// isTestingRelease reports whether tests are to run the last release's programs in place
// of this checkout's, which shows whether the test of a fix fails without the fix.
func isTestingRelease() bool { return os.Getenv("LATCHKEY_TEST_RELEASE") == "1" }

func needHistory(t testing.TB) {
	t.Helper()
	if exec.Command("git", "-C", Root(t), "cat-file", "-e", Release+"^{commit}").Run() != nil {
		realredis.Missing(t, "git's history, with the commit "+Release+",")
	}
}

var (
	buildReleasedNode = sync.OnceValues(func() (string, error) { return buildReleased("latchkey-node", "./cmd/node") })
	buildReleasedTool = sync.OnceValues(func() (string, error) { return buildReleased("latchkey", "./cmd/latchkey") })
)

// buildReleased builds a program once for good, as a commit never changes.
func buildReleased(name, pkg string) (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, ".tools", Release)
	source, path := filepath.Join(dir, "source"), filepath.Join(dir, name)
	lock, err := lockFor(source)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	if err := extractRelease(root, source); err != nil {
		return "", fmt.Errorf("taking %s from git: %w", Release, err)
	}
	defer os.RemoveAll(source)
	cmd := exec.Command("go", "build", "-o", path+".new", "-buildvcs=false", "-ldflags=-w -X main.version="+Release, pkg)
	cmd.Dir, cmd.Env = source, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s of %s: %w\n%s", pkg, Release, err, out)
	}
	return path, os.Rename(path+".new", path)
}

// extractRelease goes through an index of its own, and so leaves the checkout's alone.
func extractRelease(root, to string) error {
	if err := errors.Join(os.RemoveAll(to), os.MkdirAll(to, 0o755)); err != nil {
		return err
	}
	cmd := exec.Command("git", "-C", root, "--work-tree", to, "read-tree", "--reset", "-u", Release)
	cmd.Env = append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(to, "index"))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
