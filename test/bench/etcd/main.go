// Etcd puts one run of load on an etcd cluster, through etcd's own client, and
// prints the result as JSON. The benchmark builds and runs it. It is a module of
// its own to keep etcd out of Latchkey's go.mod, and that module pins the etcd
// server too.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
)

// patience bounds a run beyond its length. Only a hang should reach it.
const patience = 50 * time.Second

var (
	endpoints = flag.String("endpoints", "", "every member's client address, parted by commas")
	operation = flag.String("operation", "", "FILL, SET, GET or LOCK")
	clients   = flag.Int("clients", 1, "how many clients run at once")
	oneLock   = flag.Bool("one-lock", false, "whether all clients want the same lock")
	length    = flag.Duration("length", time.Second, "how long the run lasts")
)

func main() {
	flag.Parse()
	if err := drive(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func drive() error {
	ctx, cancel := context.WithTimeout(context.Background(), *length+patience)
	defer cancel()
	// The clients share a connection, as etcd advises: gRPC then batches their frames.
	leader, err := dialLeader(ctx)
	if err != nil {
		return err
	}
	defer leader.Close()
	if *operation == "FILL" {
		return fill(ctx, leader)
	}
	steps := make([]step, *clients)
	for i := range steps {
		if steps[i], err = newStep(ctx, leader, i); err != nil {
			return err
		}
	}
	measured, err := repeatFor(*length, steps)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(measured)
}

// dialLeader spares etcd the hop from a follower.
func dialLeader(ctx context.Context) (*etcd.Client, error) {
	for _, endpoint := range strings.Split(*endpoints, ",") {
		client, err := etcd.New(etcd.Config{Endpoints: []string{endpoint}, Context: ctx})
		if err != nil {
			return nil, err
		}
		status, err := client.Status(ctx, endpoint)
		if err == nil && status.Leader == status.Header.MemberId {
			return client, nil
		}
		_ = client.Close()
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("etcd has no leader")
}
