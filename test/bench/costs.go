package main

import (
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/resp"
)

// cost is a workload that is run with some feature on, and with it off.
type cost struct {
	what string
	workload
	// spread, if set, is the number of keys in place of the usual one.
	spread  int
	prepare func(c *conn, address string, isOn bool)
}

func measureCosts(r *run, opts options) {
	fmt.Printf("\nCosts: the rate with a feature on, as a ratio to the rate with it off.\n\n")
	history := func(c *conn, _ string, isOn bool) {
		mustDo(r, c, command{"CONFIG", "SET", "lock-history-length", map[bool]string{true: "100000", false: "0"}[isOn]})
	}
	feedOf := func(prefix string) func(*conn, string, bool) {
		return func(c *conn, _ string, isOn bool) {
			mustDo(r, c, command{"FEED.DROP", "feed"}, command{"DEL", "feed"})
			if isOn {
				mustDo(r, c, command{"FEED.CREATE", "feed", "PREFIX", prefix})
			}
		}
	}
	compareCosts(r, opts, []cost{
		{what: "the history of locks", workload: lockWorkloads[0], prepare: history},
		{what: "the history of locks", workload: lockWorkloads[1], prepare: history},
		{what: "a feed of other keys", workload: throughputWorkloads[2], prepare: feedOf("other:")},
		{what: "a feed of these keys", workload: throughputWorkloads[2], prepare: feedOf("")},
	})
}

// compareCosts runs them on the leader of one cluster, in interleaved rounds.
func compareCosts(r *run, opts options, costs []cost) {
	costs = slices.DeleteFunc(costs, func(c cost) bool { return len(opts.chosen([]workload{c.workload})) == 0 })
	cluster := startCluster(r, opts, direct)
	address := func() string { return cluster.Leader().Addr }
	control := dial(r, address())
	seriesOf := func(c cost, isOn bool) *series {
		drive := respDriver(r, opts, c.workload, address)
		if c.spread > 0 {
			drive = redisBenchmark(r, opts, c.workload, c.spread, address)
		}
		return &series{workload: c.workload, drive: func() result {
			c.prepare(control, address(), isOn)
			return drive()
		}}
	}
	var groups [][]*series
	for _, c := range costs {
		groups = append(groups, []*series{seriesOf(c, false), seriesOf(c, true)})
	}
	interleave(groups, opts.Rounds)

	rows := []string{"with\tworkload\teach second\tratio"}
	for i, c := range costs {
		off, on := groups[i][0], groups[i][1]
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", c.what, c.workload, on.rates.spread(0), on.ratiosTo(off).spread(2)))
	}
	printTable(rows)
}

func mustDo(r *run, c *conn, commands ...command) resp.Value {
	reply, err := c.do(commands...)
	r.must(err)
	return reply
}
