package main

import (
	"fmt"
	"slices"
)

// contender is a server that workloads are run on.
type contender struct {
	name string
	// driver returns nil for a workload that the server has no match for.
	driver func(workload) driver
}

// peer is a contender that is not Latchkey.
type peer struct {
	contender
	// title says what it is, to follow "beside".
	title string
}

// compare runs workloads on a cluster and on its peers in interleaved rounds, and
// prints the table.
func compare(r *run, opts options, workloads []workload, via route) {
	if workloads = opts.chosen(workloads); len(workloads) == 0 {
		fmt.Printf("--workloads names none of these.\n")
		return
	}
	preload := slices.ContainsFunc(workloads, func(w workload) bool { return w.operation != opLock && w.operation != opSetNX })
	peers := startPeers(r, opts, via, preload)
	var contenders []contender
	heading := seriesColumns
	for _, p := range peers {
		fmt.Printf("Beside %s.\n", p.title)
		contenders, heading = append(contenders, p.contender), heading+"\tratio to "+p.name
	}
	contenders = append(contenders, startLatchkey(r, opts, via, preload)...)
	fmt.Printf("Median (lowest-highest) of %d interleaved rounds of about %v.\n\n", opts.Rounds, opts.RunTime)

	groups := make([][]*series, len(workloads))
	for i, w := range workloads {
		for _, c := range contenders {
			if drive := c.driver(w); drive != nil {
				groups[i] = append(groups[i], &series{workload: w, server: c.name, drive: drive})
			}
		}
	}
	interleave(groups, opts.Rounds)

	rows := []string{heading}
	for _, group := range groups {
		for _, s := range group {
			row := s.cells()
			for _, p := range peers {
				row += "\t"
				baseline := slices.IndexFunc(group, func(other *series) bool { return other.server == p.name })
				if baseline < 0 || !slices.Contains(opts.Via, s.server) {
					continue
				}
				ratios := s.ratiosTo(group[baseline])
				row += ratios.spread(2)
				if s.headline != "" && s.server == opts.Via[0] {
					r.chart.add("Throughput beside "+p.title, s.headline, ratios.median())
				}
			}
			rows = append(rows, row)
		}
	}
	printTable(rows)
}

// startPeers starts those that --beside names. With preload, no GET misses.
func startPeers(r *run, opts options, via route, preload bool) (peers []peer) {
	if slices.Contains(opts.Beside, "redis") {
		server := startRedis(r, opts)
		if preload {
			fill(r, server.address, plainStrings, keys)
		}
		peers = append(peers, peer{contender{"redis", func(w workload) driver {
			if w.operation == opLock {
				return nil
			}
			return respDriver(r, opts, w, func() string { return server.address })
		}}, "one Redis " + server.version + " with appendfsync always"})
	}
	if slices.Contains(opts.Beside, "etcd") {
		cluster := startEtcd(r, opts, via)
		if preload {
			cluster.fill(r)
		}
		peers = append(peers, peer{contender{"etcd", func(w workload) driver { return cluster.driver(r, opts, w) }},
			"three nodes of etcd " + cluster.version})
	}
	return peers
}

// startLatchkey returns a contender for each node that --via names.
func startLatchkey(r *run, opts options, via route, preload bool) (nodes []contender) {
	cluster := startCluster(r, opts, via)
	if preload {
		fill(r, cluster.Leader().Addr, plainStrings, keys)
	}
	for _, role := range opts.Via {
		address := func() string { return nodeIn(cluster, role).Addr }
		nodes = append(nodes, contender{role, func(w workload) driver { return respDriver(r, opts, w, address) }})
	}
	return nodes
}
