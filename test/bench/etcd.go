package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// etcdCluster is three members with etcd's default settings.
type etcdCluster struct {
	version   string
	endpoints []string
	// program is the driver in the folder etcd.
	program string
}

func startEtcd(r *run, opts options, via route) *etcdCluster {
	server := opts.Etcd
	if server == "" {
		server = buildForEtcd(r, "etcd", "go.etcd.io/etcd/server/v3")
	}
	e := &etcdCluster{program: buildForEtcd(r, "etcd-driver", ".")}
	out, _ := harness.Run(r, exec.Command(server, "--version"))
	if _, err := fmt.Sscanf(out, "etcd Version: %s", &e.version); err != nil {
		r.Fatalf("%s --version printed %q", server, out)
	}

	var founders []string
	var members [][]string
	for _, name := range []string{"e1", "e2", "e3"} {
		client, peer := harness.Address(harness.FreePort(r)), harness.Address(harness.FreePort(r))
		advertised := "http://" + via(peer)
		e.endpoints, founders = append(e.endpoints, client), append(founders, name+"="+advertised)
		members = append(members, []string{"--name", name, "--data-dir", r.TempDir(), "--log-level", "error",
			"--listen-client-urls", "http://" + client, "--advertise-client-urls", "http://" + client,
			"--listen-peer-urls", "http://" + peer, "--initial-advertise-peer-urls", advertised})
	}
	for _, flags := range members {
		harness.Spawn(r, exec.Command(server, append(flags, "--initial-cluster", strings.Join(founders, ","))...))
	}
	for _, endpoint := range e.endpoints {
		harness.Eventually(r, "etcd", func() error { return etcdHealth(endpoint) })
	}
	return e
}

// buildForEtcd builds a package with the versions that the folder etcd pins.
func buildForEtcd(r *run, name, pkg string) string {
	path := filepath.Join(harness.Root(r), ".tools", "etcd", name)
	if _, err := os.Stat(path); err != nil {
		r.Logf("Building %s, which is slow the first time. --beside redis does without it.", name)
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, pkg)
	build.Dir, build.Env = filepath.Join(harness.Root(r), "test", "bench", "etcd"), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		r.Fatalf("building %s: %v\n%s", name, err, out)
	}
	return path
}

func etcdHealth(endpoint string) error {
	client := http.Client{Timeout: harness.Patience}
	reply, err := client.Get("http://" + endpoint + "/health")
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", endpoint, reply.Status)
	}
	return nil
}

// driver returns nil for a workload that etcd has no match for.
func (e *etcdCluster) driver(r *run, opts options, w workload) driver {
	if w.depth > 1 || !slices.Contains([]operation{opSet, opGet, opLock}, w.operation) {
		return nil
	}
	return func() (measured result) {
		out := e.drive(r, fmt.Sprintf("-operation %s -clients %d -one-lock=%t -length %v", w.operation, w.clients, w.oneLock, opts.RunTime))
		r.must(json.Unmarshal(out, &measured))
		return measured
	}
}

func (e *etcdCluster) fill(r *run) { e.drive(r, "-operation FILL") }

func (e *etcdCluster) drive(r *run, args string) []byte {
	var complaints strings.Builder
	cmd := exec.Command(e.program, append(strings.Fields(args), "-endpoints", strings.Join(e.endpoints, ","))...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		r.Fatalf("the etcd driver, with %s: %v\n%s", args, err, &complaints)
	}
	return out
}
