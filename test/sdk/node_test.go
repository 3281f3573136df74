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

var _ = register("node", func(t *testing.T) *exec.Cmd {
	source := nodeSource(t)
	nodeBuild.Do(func() {
		tsc := exec.Command(filepath.Join(source, "node_modules", ".bin", "tsc"), "--project", source, "--noCheck")
		nodeBuild.output, nodeBuild.err = tsc.CombinedOutput()
	})
	if nodeBuild.err != nil {
		t.Fatalf("compiling the Node package: %v\n%s", nodeBuild.err, nodeBuild.output)
	}
	return exec.Command("node", filepath.Join(source, "test", "driver.js"))
})

// nodeBuild compiles the package for all of its drivers.
var nodeBuild struct {
	sync.Once
	output []byte
	err    error
}

// nodeSource returns the folder of the Node package, if its tools are installed.
func nodeSource(t *testing.T) string {
	t.Helper()
	source := filepath.Join(harness.Root(t), "sdk", "node")
	if _, err := exec.LookPath("npm"); err != nil {
		realredis.Missing(t, "npm")
	}
	if _, err := os.Stat(filepath.Join(source, "node_modules", "typescript")); err != nil {
		realredis.Missing(t, "what 'sdk/node/check.sh install' installs")
	}
	return source
}
