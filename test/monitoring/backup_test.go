package monitoring

import (
	"os/exec"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestTheMetricsGiveTheTimeOfTheLastBackup(t *testing.T) {
	w := newWatched(t, 1)
	w.Start()
	node, began := w.Nodes[0], float64(time.Now().Unix())
	w.awaitMetric(node, "last_backup_timestamp_seconds", 0, 0)
	if _, err := exec.Command(harness.ToolBinary(t), "backup", "-", "--addr", node.Addr, "--timeout", "60s").Output(); err != nil {
		t.Fatal(err)
	}
	w.awaitMetric(node, "last_backup_timestamp_seconds", began-2, float64(time.Now().Unix()+2))
}
