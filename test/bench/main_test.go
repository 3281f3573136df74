package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// etcd is left out, since building it takes minutes.
func TestLongEveryPartRuns(t *testing.T) {
	harness.Long(t)
	if _, err := exec.LookPath("redis-benchmark"); err != nil || !realredis.IsInstalled() {
		realredis.Missing(t, "redis-benchmark with "+realredis.Name)
	}
	chart := filepath.Join(t.TempDir(), "chart.svg")
	opts := parseOptions(append(strings.Fields(`--beside redis --via follower --rounds 1 --repeats 1 --run-time 20ms --watch 100ms
		--size 2000 --elements 2000 --sizes 1000,2000 --overwrites 2000 --value-mib 1 --connections 50 --kills 1 --hangs 1 --stops 1`),
		"--workloads", "SET c50 P16,MIX,LOCK c50 own,SETNX c1", "--dir", t.TempDir(), "--chart", chart))
	if !measure(opts) {
		t.Fatal("the benchmark failed")
	}
	svg, err := os.ReadFile(chart)
	if err != nil || !strings.Contains(string(svg), "SET, 50 clients, pipelined") {
		t.Errorf("the chart lacks a headline: %v\n%s", err, svg)
	}
}
