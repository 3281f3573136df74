package monitoring

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestRedisExporterScrapesWithNoError(t *testing.T) {
	const program = "prometheus-redis-exporter"
	if _, err := exec.LookPath(program); err != nil {
		realredis.Missing(t, program)
	}
	t.Parallel()
	cluster := harness.Start(t, 1)
	node := cluster.Nodes[0]
	node.Do("CONFIG", "SET", "latency-monitor-threshold", "1", "slowlog-log-slower-than", "1000")
	node.Do("SET", "page", "v", "EX", "1000")
	node.Do("HSET", "session", "f", "v")
	node.Do("XADD", "jobs", "1-1", "f", "v")
	node.Do("XGROUP", "CREATE", "jobs", "workers", "0")
	node.Do("EVAL", "for i = 1, 3e6 do end", "0")

	log, err := os.Create(filepath.Join(t.TempDir(), "exporter.log"))
	must(t, err)
	defer log.Close()
	address := harness.Address(harness.FreePort(t))
	exporter := exec.Command(program, "-redis.addr", cluster.Addrs()[0], "-web.listen-address", address,
		"-export-client-list", "-include-system-metrics", "-include-config-metrics", "-check-keys", "s*", "-check-streams", "jobs")
	exporter.Stdout, exporter.Stderr = log, log
	harness.Spawn(t, exporter)

	var metrics []byte
	harness.Eventually(t, "a scrape", func() error {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		metrics, err = io.ReadAll(response.Body)
		return err
	})
	for _, want := range []string{
		`up 1`, `exporter_last_scrape_error{err=""} 0`, `db_keys{db="db0"} 3`, `commands_total{cmd="set"} 1`,
		`latency_percentiles_usec{cmd="set",quantile="99"} `,
		`latency_spike_duration_seconds{event_name="command"} `, `slowlog_length [1-9]`, `memory_used_peak_bytes [1-9]`,
		`total_system_memory_bytes [1-9]`, `mem_fragmentation_ratio `, `rdb_changes_since_last_save [1-9]`, `rdb_last_bgsave_status 1`,
		`config_maxclients [1-9]`, `connected_clients?_\w+{`, `key_size{db="db0",key="session"} 1`, `stream_groups{db="db0",stream="jobs"} 1`,
	} {
		if !regexp.MustCompile("(?m)^redis_" + want).Match(metrics) {
			t.Errorf("no metric matches %s", want)
		}
	}
	logged, err := os.ReadFile(log.Name())
	must(t, err)
	if regexp.MustCompile("level=(error|warn)").Match(logged) {
		t.Errorf("the exporter has logged:\n%s", logged)
	}
	if refused := node.Info("errorstats"); len(refused) > 0 {
		t.Errorf("the exporter has been given errors: %v", refused)
	}
}
