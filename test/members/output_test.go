package members

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestAProgramThatCannotPrintItsAnswerFails(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1)
	c.Kill()
	readOnly, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	for _, args := range [][]string{
		{harness.ToolBinary(t), "--version"},
		{harness.NodeBinary(t), "--version"},
		{harness.NodeBinary(t), "recover", "--dry-run", "--dir", c.Nodes[0].Dir},
	} {
		if output, status := harness.Run(t, exec.Command(args[0], args[1:]...)); status != 0 || output == "" {
			t.Errorf("%v exits %d, and prints %q", args, status, output)
		}
		var complaint strings.Builder
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = readOnly, &complaint
		if status := harness.Spawn(t, cmd).Wait(); status != 1 || !strings.Contains(complaint.String(), "stdout") {
			t.Errorf("with nowhere to print, %v exits %d, and says %q", args, status, &complaint)
		}
	}
}
