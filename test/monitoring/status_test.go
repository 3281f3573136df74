package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func runStatus(t *testing.T, node *harness.Node, flags ...string) (output string, exit int) {
	cmd := exec.Command(harness.ToolBinary(t), append([]string{"status", "--addr", node.Addr}, flags...)...)
	cmd.Env = harness.Environ()
	return harness.Run(t, cmd)
}

// awaitStatus waits for `latchkey status` to exit so, with output that matches some patterns.
func awaitStatus(t *testing.T, node *harness.Node, want int, patterns ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the status to match %q", patterns), func() error {
		output, exit := runStatus(t, node)
		for _, pattern := range patterns {
			if exit != want || !regexp.MustCompile(pattern).MatchString(output) {
				return fmt.Errorf("it exits %d with\n%s", exit, output)
			}
		}
		return nil
	})
}

func TestStatusSaysWhatIsWrong(t *testing.T) {
	w := newWatched(t, 3, "--memory-limit", "1536MiB")
	w.Start()
	node := w.Nodes[0]
	node.Do("SETRANGE", "large", "3145728", "x")
	awaitStatus(t, node, 0, `^ID .* KEYS +MEMORY +DISK-FREE\n(n\d .* 3\.0M/512M +[\d.]+M/1\.5G +[\d.]+[MGT]\n){3}$`)

	node.Do("CONFIG", "SET", "maxmemory", "1mb")
	awaitStatus(t, node, 0, `writes that add data are being refused with OOM: the keys take 3\.0M, and maxmemory is 1\.0M`)
	w.Nodes[2].Kill()
	awaitStatus(t, node, 0, `n3: it is down`)
	harness.Eventually(t, "the same in JSON", func() error {
		var got struct {
			Problems []string
			Members  []map[string]any
		}
		output, _ := runStatus(t, node, "--json")
		if json.Unmarshal([]byte(output), &got) != nil || len(got.Problems) != 2 || got.Members[0]["maxmemory_bytes"] != float64(limits.MiB) {
			return fmt.Errorf("it gives %s", output)
		}
		return nil
	})
	w.Nodes[1].Kill()
	awaitStatus(t, node, 1, `n2: it is down`, `n3: it is down`, `writes and reads are being refused: the cluster has no majority`)
}

func TestThePageAndTheToolSayThatLocksAreRefused(t *testing.T) {
	w := newWatched(t, 1, "--memory-limit", "96MiB")
	w.Start()
	node := w.Nodes[0]
	w.await(node, "", "/status.json", http.StatusOK, `"locks":{"usedBytes":0,"limitBytes":12582912,"isFull":false}`)
	const fill = "for i = 1, 500 do redis.pcall('LOCK.ACQUIRE', i .. ARGV[1], ARGV[1], 600000, 'NOTE', ARGV[1]) end"
	for i := 0; ; i++ {
		if _, err := node.Try("LOCK.ACQUIRE", fmt.Sprint("probe", i), "ann", longTime); err != nil {
			break
		}
		_, _ = node.Try("EVAL", fill, "0", fmt.Sprint(strings.Repeat("x", 1000), i))
	}
	w.await(node, "", "/status.json", http.StatusOK, `"limitBytes":12582912,"isFull":true}`)
	w.awaitMetric(node, "memory_locks_max_bytes", 12*limits.MiB, 12*limits.MiB)
	w.awaitMetric(node, "memory_locks_bytes", 12*limits.MiB, 13*limits.MiB)
	awaitStatus(t, node, 0, `new grants and waits are being refused with OOM: the locks take all of the 12M`)
}
