package main

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/harness"
)

// footprint follows one node's resident memory, in MiB.
type footprint struct {
	empty, loaded, now float64
	// fellAfter is when two thirds of what the load added had gone, or 0.
	fellAfter time.Duration
}

func (f footprint) returned() float64 { return (f.loaded - f.now) / (f.loaded - f.empty) }

func measureDelete(r *run, opts options) {
	cluster := startCluster(r, opts)
	memory := make([]footprint, len(cluster.Nodes))
	for i, node := range cluster.Nodes {
		memory[i].empty = residentMiB(r, node)
	}
	client := cluster.Leader().Client(r)
	loadSortedSet(r, client, "large", opts.Members)
	cluster.Ready()

	var probes []*probe
	for _, node := range cluster.Nodes {
		probes = append(probes, startProbe(r, node, time.Millisecond))
	}
	time.Sleep(opts.Watch / 5)
	usual := make([]time.Duration, len(probes))
	for i, node := range cluster.Nodes {
		usual[i], memory[i].loaded = probes[i].settle(r).longest, residentMiB(r, node)
	}

	sent := time.Now()
	deleted, err := client.Del(context.Background(), "large").Result()
	took := time.Since(sent)
	if err != nil || deleted != 1 {
		r.Fatalf("DEL returned %d, %v", deleted, err)
	}
	for time.Since(sent) < opts.Watch {
		time.Sleep(250 * time.Millisecond)
		for i, node := range cluster.Nodes {
			f := &memory[i]
			if f.now = residentMiB(r, node); f.fellAfter == 0 && f.returned() >= 2.0/3 {
				f.fellAfter = time.Since(sent)
			}
		}
	}

	fmt.Printf("\nDelete: DEL of a sorted set of %d members took %.1f ms. A client of each node writes throughout.\n", opts.Members, millis(took))
	fmt.Printf("Before is the %v before it, and after the %v after it. Memory is resident.\n\n", opts.Watch/5, opts.Watch)
	rows := []string{"node\tslowest write before\tafter\tMiB empty\tloaded\tafter\treturned\ttwo thirds in"}
	for i, f := range memory {
		seen, fell := probes[i].settle(r), "not reached"
		seen.mustBeClean(r)
		if f.fellAfter > 0 {
			fell = fmt.Sprintf("%.1f s", f.fellAfter.Seconds())
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f ms\t%.1f ms\t%.0f\t%.0f\t%.0f\t%.0f%%\t%s",
			cluster.Nodes[i].ID, millis(usual[i]), millis(seen.longest), f.empty, f.loaded, f.now, 100*f.returned(), fell))
	}
	printTable(rows)
}

func loadSortedSet(r *run, client *redis.Client, key string, size int) {
	const perCall = 1000
	for from := 0; from < size; from += perCall {
		var members []redis.Z
		for i := from; i < min(from+perCall, size); i++ {
			members = append(members, redis.Z{Score: float64(i), Member: fmt.Sprint("member-", i)})
		}
		r.must(client.ZAdd(context.Background(), key, members...).Err())
	}
}

// residentMiB asks the system, not the node.
func residentMiB(r *run, node *harness.Node) float64 {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(node.Pid())).Output()
	r.must(err)
	kib, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	r.must(err)
	return kib / 1024
}
