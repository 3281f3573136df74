package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// clusterPrograms take the lines "go on", "stop" and "recover". Until "stop", any error or wrong count ends them.
func clusterPrograms(t *testing.T) map[string]*exec.Cmd {
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	condaPython := filepath.Join(cache, "latchkey-ci", "python", "bin", "python")
	need(t, "Debian's python3-redis", python("-c", "import redis"))
	need(t, "what `sdk/python/check.sh install` installs", exec.Command(condaPython, "-c", "import redis"))
	return map[string]*exec.Cmd{
		"redis-py-4": python("cluster_counts.py"),
		"redis-py-7": exec.Command(condaPython, "-B", filepath.Join("testdata", "cluster_counts.py")),
		"ioredis":    javascript(t, "cluster_counts.js"),
		"node-redis": javascript(t, "cluster_counts.js"),
		"bullmq":     javascript(t, "cluster_counts.js"),
	}
}

func TestLongClusterClientsAreExactWhileShardsComeAndGo(t *testing.T) {
	harness.Long(t)
	programs := clusterPrograms(t)
	if _, err := exec.LookPath("redis-benchmark"); err != nil {
		realredis.Missing(t, "redis-tools")
	}
	t.Parallel()
	shards := harness.StartClusters(t, 3, 1, 1)
	first, second, third := site{Cluster: shards[0], t: t}, shards[1].Nodes[0], shards[2].Nodes[0]
	shards.Must("shard", "init")

	var tellers []func(words ...any)
	for name, cmd := range programs {
		cmd.Args = slices.Concat(cmd.Args, []string{name}, ports(first.Nodes...))
		_, tell := first.converse(cmd)
		tellers = append(tellers, tell)
	}
	var workers []*clusterWorker
	for name, round := range goClusterClients(t, first.Addrs()) {
		workers = append(workers, startClusterWorker(t, name, round))
	}
	all := func(line string, step func(*clusterWorker)) {
		t.Helper()
		for _, w := range workers {
			step(w)
		}
		for _, tell := range tellers {
			tell(line)
		}
	}

	all("go on", (*clusterWorker).goOn)
	for _, change := range [][]string{{"add", second.Addr}, {"rebalance"}, {"add", third.Addr}, {"rebalance"}, {"remove", second.Addr}} {
		shards.Must(append([]string{"shard"}, change...)...)
		all("go on", (*clusterWorker).goOn)
	}
	second.Stop()
	all("go on", (*clusterWorker).goOn)
	all("stop", (*clusterWorker).stop)
	checkRedisTools(t, third)

	first.master().Kill()
	all("recover", (*clusterWorker).recover)
	first.Converge()
}

func checkRedisTools(t *testing.T, node *harness.Node) {
	t.Helper()
	out, status := harness.Run(t, exec.Command("redis-cli", "--cluster", "check", node.Addr))
	if status != 0 || !strings.Contains(out, "All nodes agree") || !strings.Contains(out, "All 16384 slots covered") {
		t.Errorf("redis-cli --cluster check: status %d:\n%s", status, out)
	}
	out, status = harness.Run(t, exec.Command("redis-benchmark", "--cluster", "-p", strconv.Itoa(node.Port), "-n", "200", "-c", "10", "-q"))
	if status != 0 || !strings.Contains(out, "Cluster has 2 master nodes") || !strings.Contains(out, "MSET (10 keys): ") ||
		strings.Contains(out, "WARN") || strings.Contains(strings.ToLower(out), "error") {
		t.Errorf("redis-benchmark --cluster: status %d:\n%s", status, out)
	}
}
