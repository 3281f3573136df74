package monitoring

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// startTwoShards gives the second 100 slots. Only the first is watched.
func startTwoShards(t *testing.T) (w watched, second *harness.Node) {
	w = newWatched(t, 1)
	w.Start()
	for _, path := range []string{"/metrics", "/status.json"} {
		if body := w.await(w.Nodes[0], "", path, 200); strings.Contains(body, "shard") {
			t.Errorf("with no shards, %s gives %s", path, body)
		}
	}
	shards := harness.Shards{w.Cluster, harness.Start(t, 1)}
	shards.Join()
	second = shards[1].Nodes[0]
	shards.Must("shard", "move", "0-99", "--to", second.Addr)
	return w, second
}

// stallMove has a shard ordered to move 50 slots to one that is down, and returns the latter's ID.
func stallMove(from, to *harness.Node) (target string) {
	target = to.Do("CLUSTER", "MYSHARDID").Text
	to.Kill()
	from.Do("RAFT.SHARD", "MOVE", target, "100", "149")
	return target
}

func TestMetricsShowTheShardsAndTheMoves(t *testing.T) {
	w, second := startTwoShards(t)
	node := w.Nodes[0]
	expect := func(values map[string]float64) {
		t.Helper()
		for series, want := range values {
			w.awaitMetric(node, series, want, want)
		}
	}
	w.await(node, "", "/metrics", 200, `shard="`+node.Do("CLUSTER", "MYSHARDID").Text+`"} 1`)
	stallMove(node, second)
	expect(map[string]float64{"shards": 2, "shard_slots": 16284, "shard_slots_leaving": 50, "shard_slots_frozen": 0, "shard_moves_total": 1})
	second.Start()
	expect(map[string]float64{"shard_slots": 16234, "shard_slots_leaving": 0, "shard_moves_total": 2, "shard_move_failed": 0})

	node.Do("SETRANGE", "foo", "5000", "x")
	second.Do("CONFIG", "SET", "maxmemory", "1000")
	node.Do("RAFT.SHARD", "MOVE", second.Do("CLUSTER", "MYSHARDID").Text, "12182", "12182")
	expect(map[string]float64{"shard_move_failed": 1, "shard_slots": 16234})
}

func TestLongThePageShowsTheShardsAndTheMoves(t *testing.T) {
	needBrowser(t)
	w, second := startTwoShards(t)
	node := w.Nodes[0]
	target := stallMove(node, second)[:8]
	b := w.visit(node, "")
	b.shows("#verdict", "This shard is serving")
	b.shows("#shards tr:nth-child(1)", target, second.Addr, "100 0-99")
	b.shows("#shards tr:nth-child(2)", "(this shard)", node.Addr, "16,284 100-16383")
	b.shows("#moves", "Moving 50 slots to "+target)
	second.Start()
	b.shows("#moves", "No slot is leaving")
	b.shows("#shards tr:nth-child(1)", "150 0-149")
}
