package shards

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// deployment is some clusters, of which the first is what the tool and the clients are given.
type deployment struct {
	t        *testing.T
	clusters []*harness.Cluster
}

// startClusters starts clusters of some sizes, none of which is a shard yet.
func startClusters(t *testing.T, sizes ...int) deployment {
	d := deployment{t: t}
	for _, size := range sizes {
		d.clusters = append(d.clusters, harness.Start(t, size))
	}
	return d
}

// startShards also shares the slots out.
func startShards(t *testing.T, sizes ...int) deployment {
	d := startClusters(t, sizes...)
	d.must("shard", "init")
	for i := 1; i < len(sizes); i++ {
		d.must("shard", "add", d.addr(i))
	}
	d.must("shard", "rebalance")
	return d
}

func (d deployment) node(shard int) *harness.Node { return d.clusters[shard].Up()[0] }

func (d deployment) addr(shard int) string { return d.node(shard).Addr }

func (d deployment) command(args ...string) *exec.Cmd {
	cmd := exec.Command(harness.ToolBinary(d.t), args...)
	cmd.Env = harness.Environ("LATCHKEY_ADDR="+strings.Join(d.clusters[0].Addrs(), ","), "LATCHKEY_TIMEOUT="+harness.Patience.String())
	return cmd
}

func (d deployment) must(args ...string) string {
	d.t.Helper()
	out, status := harness.Run(d.t, d.command(args...))
	if status != 0 {
		d.t.Fatalf("latchkey %s: status %d:\n%s", strings.Join(args, " "), status, out)
	}
	return out
}

func (d deployment) refuses(want string, args ...string) {
	d.t.Helper()
	if out, status := harness.Run(d.t, d.command(args...)); status == 0 || !strings.Contains(out, want) {
		d.t.Errorf("latchkey %s: status %d, want a failure with %q:\n%s", strings.Join(args, " "), status, want, out)
	}
}

// client has go-redis's defaults.
func (d deployment) client() *redis.ClusterClient {
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: d.clusters[0].Addrs()})
	d.t.Cleanup(func() { _ = client.Close() })
	return client
}
