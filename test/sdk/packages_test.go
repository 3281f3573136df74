package sdk

import (
	"os/exec"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// runStep runs a program that must succeed, and returns what it printed. It is not bounded
// by harness.Patience, since it may build a package or run all of its tests.
func runStep(t *testing.T, dir string, variables []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, harness.Environ(variables...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}
