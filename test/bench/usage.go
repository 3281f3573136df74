package main

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const mib = 1 << 20

// residentMiB asks the system, not the server.
func residentMiB(r *run, pid int) float64 {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	r.must(err)
	return r.number(strings.TrimSpace(string(out))) / 1024
}

// diskMiB counts the blocks under a folder, so that preallocated space is in it.
// A file may be deleted meanwhile.
func diskMiB(dir string) float64 {
	var blocks int64
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			blocks += info.Sys().(*syscall.Stat_t).Blocks
		}
		return nil
	})
	return float64(blocks) * 512 / mib
}

func cpuSeconds(r *run, node *harness.Node) float64 {
	info := node.Info("cpu")
	return r.number(info["used_cpu_user"]) + r.number(info["used_cpu_sys"])
}

// cpuPercents watches the nodes that are up, and returns each one's share of a core.
func cpuPercents(r *run, cluster *harness.Cluster, length time.Duration) (percents samples) {
	nodes, start := cluster.Up(), time.Now()
	var before samples
	for _, node := range nodes {
		before = append(before, cpuSeconds(r, node))
	}
	time.Sleep(length)
	for i, node := range nodes {
		percents = append(percents, 100*(cpuSeconds(r, node)-before[i])/time.Since(start).Seconds())
	}
	return percents
}
