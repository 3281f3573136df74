package sdk

import (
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
