package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func measureConnections(r *run, opts options) {
	fmt.Printf("\nConnections: %d to one node, all busy for %v. A cycle is a SET, and then a GET that must return its value.\n\n", opts.Connections, opts.Watch/2)
	rows := []string{"server\topened in s\tcycles each second\tp50 ms\tp99 ms\tMiB before\topen\tbusy\telections"}
	for _, role := range opts.Via {
		r.apart(func(r *run) {
			cluster := startCluster(r, opts, direct)
			node, firstTerm := nodeIn(cluster, role), term(cluster)
			before, start := residentMiB(r, node.Pid()), time.Now()
			conns := dialMany(r, node, opts.Connections)
			opening, open := time.Since(start), residentMiB(r, node.Pid())

			steps := make([]step, len(conns))
			for i, c := range conns {
				steps[i] = readBackStep(c, keyName(i))
			}
			measured, err := repeatFor(opts.Watch/2, steps)
			r.must(err)
			busy := residentMiB(r, node.Pid())
			for _, c := range conns {
				c.close()
			}
			rows = append(rows, fmt.Sprintf("%s\t%.2f\t%.0f\t%.1f\t%.1f\t%.0f\t%.0f\t%.0f\t%d", role, opening.Seconds(), measured.Rate,
				millis(measured.P50), millis(measured.P99), before, open, busy, term(cluster)-firstTerm))
		})
	}
	printTable(rows)
}

// dialMany returns connections that the node has answered.
func dialMany(r *run, node *harness.Node, count int) []*conn {
	conns := make([]*conn, count)
	for i := range conns {
		conns[i] = dial(r, node.Addr)
		r.must(conns[i].expect("PONG", command{"PING"}))
	}
	return conns
}

func readBackStep(c *conn, key string) step {
	var cycle int
	return func() error {
		cycle++
		if err := c.expect("OK", command{"SET", key, strconv.Itoa(cycle)}); err != nil {
			return err
		}
		return c.expect(strconv.Itoa(cycle), command{"GET", key})
	}
}
