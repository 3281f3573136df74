package main

import (
	"fmt"
	"time"
)

func measureStalls(r *run, opts options) {
	usualTime, shortest := opts.Watch/2, opts.Watch/10
	fmt.Printf("\nStalls: %d clients on all nodes each send a SET or GET every %v, and a late one counts from when it was due.\n", bystanders, bystanderPause)
	fmt.Printf("Usual is %v on the loaded cluster. An event is watched until its memory is freed, and for at least %v.\n", usualTime, shortest)
	fmt.Printf("The data is %d keys or members, and the value %d MiB.\n\n", opts.Size, opts.ValueMiB)
	rows := []string{"event\ttook s\tusual p99 ms\tp99 ms\tratio\tslowest ms\terrors\telections"}
	for _, name := range opts.Events {
		r.apart(func(r *run) {
			s := &scene{run: r, opts: opts, cluster: startCluster(r, opts, direct)}
			event := events[name]
			if event.data != nil {
				s.load(event.data)
			}
			usual, usualErrors := witness(r, s.cluster, func() { time.Sleep(usualTime) })
			happen := event.prepare(s)
			firstTerm := term(s.cluster)
			var took time.Duration
			during, errors := witness(r, s.cluster, func() {
				start := time.Now()
				happen()
				took = time.Since(start)
				time.Sleep(shortest - took)
			})
			rows = append(rows, fmt.Sprintf("%s\t%.2f\t%.1f\t%.1f\t%.1f\t%.1f\t%d\t%d", name, took.Seconds(), millis(usual.P99), millis(during.P99),
				millis(during.P99)/millis(usual.P99), millis(during.Slowest), usualErrors+errors, term(s.cluster)-firstTerm))
		})
	}
	printTable(rows)
}
