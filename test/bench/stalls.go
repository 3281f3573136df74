package main

import (
	"fmt"
	"slices"
	"time"
)

func measureStalls(r *run, opts options) {
	fmt.Printf("\nStalls: %d clients on all nodes each send a SET or GET every %v, and a late one counts from when it was due.\n", bystanders, bystanderPause)
	fmt.Printf("Usual is %v on the loaded cluster. An event is watched until its memory is freed, and for at least %v.\n", opts.usualTime(), opts.shortestEvent())
	fmt.Printf("The data is %d keys or members, and the value %d MiB. These are medians over %d clusters, but for the slowest.\n\n",
		opts.Size, opts.ValueMiB, opts.Repeats)
	rows := []string{"event\ttook s\tusual p99 ms\tp99 ms\tratio\tslowest ms\terrors\telections"}
	all := make([]stalls, len(opts.Events))
	for range opts.Repeats {
		for i, name := range opts.Events {
			r.apart(func(r *run) { all[i].measure(r, opts, events[name]) })
		}
	}
	for i, s := range all {
		rows = append(rows, fmt.Sprintf("%s\t%.2f\t%.1f\t%.1f\t%s\t%.1f\t%d\t%d", opts.Events[i], s.took.median(), s.usual.median(),
			s.during.median(), s.ratio.spread(1), slices.Max(s.slowest), s.errors, s.elections))
	}
	printTable(rows)
}

func (o options) usualTime() time.Duration     { return o.Watch / 2 }
func (o options) shortestEvent() time.Duration { return o.Watch / 10 }

// stalls is what other clients saw of one kind of event, each time that it happened.
type stalls struct {
	took, usual, during, ratio, slowest samples
	errors, elections                   int
}

func (st *stalls) measure(r *run, opts options, event event) {
	s := &scene{run: r, opts: opts, cluster: startCluster(r, opts, direct)}
	if event.data != nil {
		s.load(event.data)
	}
	usual, usualErrors := witness(r, s.cluster, func() { time.Sleep(opts.usualTime()) })
	happen := event.prepare(s)
	firstTerm := term(s.cluster)
	during, errors := witness(r, s.cluster, func() {
		start := time.Now()
		happen()
		st.took = append(st.took, time.Since(start).Seconds())
		time.Sleep(opts.shortestEvent() - time.Since(start))
	})
	st.usual, st.during = append(st.usual, millis(usual.P99)), append(st.during, millis(during.P99))
	st.ratio, st.slowest = append(st.ratio, millis(during.P99)/millis(usual.P99)), append(st.slowest, millis(during.Slowest))
	st.errors, st.elections = st.errors+usualErrors+errors, st.elections+int(term(s.cluster)-firstTerm)
}
