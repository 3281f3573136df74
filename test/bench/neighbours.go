package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const neighbourNames = "keys,scripts,read-only-scripts,transaction,runaway,union,range-deletion,value,restore"

// neighbours is the heavy work of one client. The counts are for a --size of a million.
var neighbours = map[string]event{
	"keys":              {plainStrings, pipelining(85, command{"KEYS", "*nope*"})},
	"scripts":           {nil, pipelining(600, command{"EVAL", busyScript, "0"})},
	"read-only-scripts": {nil, pipelining(600, command{"EVAL_RO", busyScript, "0"})},
	"transaction":       {nil, (*scene).slowTransaction},
	"runaway":           {nil, (*scene).runaway},
	"union":             {largeSortedSet, pipelining(1, command{"ZUNIONSTORE", "copy", "1", largeKey})},
	"range-deletion":    {largeSortedSet, (*scene).deleteRange},
	"value":             {nil, (*scene).largeValue},
	"restore":           {plainStrings, (*scene).restore},
}

// busyScript computes for about 10 ms.
const busyScript = "local n = 0 for i = 1, 500000 do n = n + i % 7 end return n"

const leaseTime = 3 * time.Second

func measureNeighbours(r *run, opts options) {
	fmt.Printf("\nNeighbours: one client does heavy work on the leader. Meanwhile a `latchkey run --ttl %v` renews through each node,\n", leaseTime)
	fmt.Printf("and %d clients each send a SET or GET every %v. The data is %d keys or members.\n\n", bystanders, bystanderPause, opts.Size)
	rows := []string{"work\ttook s\tothers' p99 ms\tslowest ms\terrors\tleases lost\telections"}
	for _, name := range opts.Neighbours {
		r.apart(func(r *run) { rows = append(rows, name+"\t"+measureNeighbour(r, opts, neighbours[name])) })
	}
	printTable(rows)
	measureReplay(r, opts)
}

func measureNeighbour(r *run, opts options, event event) (row string) {
	s := &scene{run: r, opts: opts, cluster: startCluster(r, opts, direct)}
	if event.data != nil {
		s.load(event.data)
	}
	happen, jobs, firstTerm := event.prepare(s), s.startJobs(), term(s.cluster)
	var took time.Duration
	seen, errors := witness(r, s.cluster, func() {
		start := time.Now()
		happen()
		took = time.Since(start)
	})
	time.Sleep(min(leaseTime, opts.Watch))
	lost := len(slices.DeleteFunc(jobs, (*harness.Process).Running))
	return fmt.Sprintf("%.2f\t%.1f\t%.1f\t%d\t%d\t%d", took.Seconds(), millis(seen.P99), millis(seen.Slowest), errors, lost, term(s.cluster)-firstTerm)
}

// startJobs returns once each holds its lock. A job has only one node, so no other can stand in for a busy one.
func (s *scene) startJobs() (jobs []*harness.Process) {
	for _, node := range s.cluster.Nodes {
		job := exec.Command(harness.ToolBinary(s.run), "run", node.ID, "--addr", node.Addr, "--ttl", leaseTime.String(), "--", "sleep", "3600")
		jobs = append(jobs, harness.Spawn(s.run, job))
		await(s.run, "a job to get its lock", func() bool { return !node.Do("LOCK.INFO", node.ID).Null })
	}
	return jobs
}

func (s *scene) scaled(count int) int { return max(count*s.opts.Size/1_000_000, 1) }

func (s *scene) sending(commands ...command) func() {
	c := dial(s.run, s.cluster.Leader().Addr)
	return func() {
		_, err := c.do(commands...)
		s.run.must(err)
	}
}

func pipelining(count int, args command) func(*scene) func() {
	return func(s *scene) func() { return s.sending(slices.Repeat([]command{args}, s.scaled(count))...) }
}

func (s *scene) slowTransaction() func() {
	scripts := slices.Repeat([]command{{"EVAL", busyScript, "0"}}, s.scaled(600))
	return s.sending(slices.Concat([]command{{"MULTI"}}, scripts, []command{{"EXEC"}})...)
}

func (s *scene) runaway() func() {
	leader := s.cluster.Leader()
	leader.Do("CONFIG", "SET", "script-budget", strconv.Itoa(s.scaled(1000)))
	return func() {
		if _, err := leader.Try("EVAL", "while true do end", "0"); err == nil || !strings.Contains(err.Error(), "was stopped") {
			s.run.Fatalf("a script that never ends gave %v", err)
		}
	}
}

func (s *scene) deleteRange() func() {
	return s.sending(command{"ZREMRANGEBYRANK", largeKey, "0", strconv.Itoa(s.opts.Size * 9 / 10)})
}

func (s *scene) restore() func() {
	tool := func(args ...string) {
		cmd := exec.Command(harness.ToolBinary(s.run), append(args, "--addr", strings.Join(s.cluster.Addrs(), ","))...)
		if output, status := harness.Run(s.run, cmd); status != 0 {
			s.run.Fatalf("latchkey %s: %s", args[0], output)
		}
	}
	file := filepath.Join(s.run.TempDir(), "backup")
	tool("backup", file)
	return func() { tool("restore", "--force", file) }
}

// measureReplay restarts a cluster whose log is small, and was slow to apply.
func measureReplay(r *run, opts options) {
	cluster, busyFor := startCluster(r, opts, direct), 3*opts.Watch
	c := dial(r, cluster.Leader().Addr)
	for start := time.Now(); time.Since(start) < busyFor; {
		_, err := c.do(command{"EVAL", busyScript, "0"})
		r.must(err)
	}
	cluster.Kill()
	start := time.Now()
	cluster.Start()
	fmt.Printf("\nAfter %v of scripts, all three nodes were killed. They served again %.1f s after their start.\n", busyFor, time.Since(start).Seconds())
}
