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
	clusters harness.Shards
}

// startClusters starts clusters of some sizes, none of which is a shard yet.
func startClusters(t *testing.T, sizes ...int) deployment {
	return deployment{t, harness.StartClusters(t, sizes...)}
}

// startShards also shares the slots out.
func startShards(t *testing.T, sizes ...int) deployment {
	d := startClusters(t, sizes...)
	d.clusters.Join()
	d.must("shard", "rebalance")
	return d
}

func (d deployment) node(shard int) *harness.Node { return d.clusters[shard].Up()[0] }

func (d deployment) addr(shard int) string { return d.node(shard).Addr }

func (d deployment) command(args ...string) *exec.Cmd { return d.clusters.Command(args...) }

func (d deployment) must(args ...string) string {
	d.t.Helper()
	return d.clusters.Must(args...)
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
