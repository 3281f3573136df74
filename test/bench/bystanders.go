package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	bystanders     = 30
	bystanderPause = 30 * time.Millisecond
)

// bystander is a client that sends a SET or a GET at fixed times. If it only sent
// its next request after a reply, a stall of any length would be one slow request,
// and no p99 would show it.
type bystander struct {
	conn *conn
	key  string
	due  time.Time

	took   []time.Duration
	errors int
}

func (b *bystander) request() {
	// A request that the last reply has held up counts from when it was due.
	sent := b.due
	if rest := time.Until(b.due); rest > 0 {
		time.Sleep(rest)
		sent = time.Now()
	}
	args := command{"GET", b.key}
	if rand.IntN(2) == 0 {
		args = command{"SET", b.key, value}
	}
	if _, err := b.conn.do(args); err != nil {
		b.errors++
	}
	b.took, b.due = append(b.took, time.Since(sent)), b.due.Add(bystanderPause)
}

// witness returns what clients on all nodes see while something happens.
func witness(r *run, cluster *harness.Cluster, happen func()) (seen result, errors int) {
	return witnessAt(r, func(int) (*harness.Cluster, string) { return cluster, "bystander:" }, happen)
}

// witnessAt asks seat for each client's cluster, and for the prefix of its key.
func witnessAt(r *run, seat func(client int) (*harness.Cluster, string), happen func()) (seen result, errors int) {
	clients, requests := make([]bystander, bystanders), make([]func(), bystanders)
	for i := range clients {
		cluster, prefix := seat(i)
		clients[i] = bystander{conn: dial(r, cluster.Nodes[i%len(cluster.Nodes)].Addr), key: fmt.Sprint(prefix, i)}
		defer clients[i].conn.close()
		requests[i] = clients[i].request
	}
	start := time.Now()
	for i := range clients {
		clients[i].due = start.Add(bystanderPause * time.Duration(i) / bystanders)
	}
	stop := inBackground(r, requests...)
	happen()
	end := time.Now()
	stop()
	var behind sync.WaitGroup
	for i := range clients {
		behind.Go(func() { // so that a stall at the very end counts in full too
			for clients[i].due.Before(end) {
				clients[i].request()
			}
		})
	}
	behind.Wait()
	var took []time.Duration
	for _, b := range clients {
		took, errors = append(took, b.took...), errors+b.errors
	}
	return summarize(took, end.Sub(start)), errors
}
