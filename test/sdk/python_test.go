package sdk

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// debianPython has redis-py 4.3, the oldest that the package supports.
const debianPython = "/usr/bin/python3"

var (
	_ = register("python", func(t *testing.T) *exec.Cmd { return pythonDriver(t) })
	_ = register("asyncio", func(t *testing.T) *exec.Cmd { return pythonDriver(t, "--asyncio") })
)

var hasDebianPython = sync.OnceValue(func() bool {
	return exec.Command(debianPython, "-c", "import redis.asyncio, sys; assert sys.version_info >= (3, 11)").Run() == nil
})

func pythonDriver(t *testing.T, flags ...string) *exec.Cmd {
	t.Helper()
	if !hasDebianPython() {
		realredis.Missing(t, "Python 3.11 with Debian's python3-redis")
	}
	source := filepath.Join(harness.Root(t), "sdk", "python")
	cmd := exec.Command(debianPython, append([]string{filepath.Join(source, "tests", "driver.py")}, flags...)...)
	cmd.Env = harness.Environ("PYTHONPATH=" + filepath.Join(source, "src"))
	return cmd
}

func TestLongThePythonPackage(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	condaPython := filepath.Join(cache, "latchkey-ci", "python", "bin", "python")
	pythons := map[string]string{"redis-py 4.3": debianPython, "redis-py 7": condaPython}
	for _, python := range pythons {
		if exec.Command(python, "-c", "import pytest, redis").Run() != nil {
			realredis.Missing(t, "what `sdk/python/check.sh install` installs")
		}
	}

	// setuptools writes beside the source, so it is given a copy.
	source, installed := t.TempDir(), t.TempDir()
	runStep(t, filepath.Join(harness.Root(t), "sdk", "python"), nil, "cp", "-R", "src", "tests", "pyproject.toml", "README.md", "LICENSE", source)
	runStep(t, source, nil, condaPython, "-m", "pip", "wheel", "--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", "dist", ".")
	runStep(t, source, nil, condaPython, "-m", "pip", "install", "--no-index", "--no-deps", "--find-links", "dist", "--target", installed, "latchkey")

	for version, python := range pythons {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			variables := append(nodesForPytest(t), "PYTHONPATH="+installed)
			t.Log(runStep(t, source, variables, python, "-m", "pytest", "-q", "-p", "no:cacheprovider"))
		})
	}
}

// nodesForPytest starts the nodes that sdk/python/tests needs, and returns the variables that name them.
func nodesForPytest(t *testing.T) []string {
	const password = "s3/cr@t"
	secure, authority := startSecureNode(t, password)
	return []string{
		"TEST_NODE=" + harness.Start(t, 1).Nodes[0].Addr,
		"TEST_OTHER_NODE=" + harness.Start(t, 1).Nodes[0].Addr,
		"TEST_TLS_NODE=" + secure.Addr,
		"TEST_AUTHORITY=" + authority,
		"TEST_PASSWORD=" + password,
		"TEST_CHECKOUT=" + harness.Root(t),
	}
}
