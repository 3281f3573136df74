package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
)

func newStep(ctx context.Context, client *etcd.Client, id int) (step, error) {
	switch *operation {
	case "SET":
		return func() error {
			_, err := client.Put(ctx, randomKey(), value)
			return err
		}, nil
	case "GET": // linearizable, which is the default
		return func() error {
			reply, err := client.Get(ctx, randomKey())
			if err == nil && len(reply.Kvs) == 0 {
				return errors.New("a key is missing")
			}
			return err
		}, nil
	case "LOCK":
		return newLockStep(ctx, client, id)
	}
	return nil, fmt.Errorf("there is no operation %q", *operation)
}

// newLockStep takes its lease before the run, so a cycle does not pay for one.
func newLockStep(ctx context.Context, client *etcd.Client, id int) (step, error) {
	// The lease outlasts the benchmark, so that its end disturbs no later run.
	const leaseSeconds = 24 * 60 * 60
	session, err := concurrency.NewSession(client, concurrency.WithTTL(leaseSeconds))
	if err != nil {
		return nil, err
	}
	if *oneLock {
		id = 0
	}
	// etcd keeps deleted keys until a compaction, and a mutex walks all those under
	// its name. A new name spares this run the keys of earlier ones.
	mutex := concurrency.NewMutex(session, fmt.Sprintf("lock:%d:%d", os.Getpid(), id))
	return func() error {
		if err := mutex.Lock(ctx); err != nil {
			return err
		}
		return mutex.Unlock(ctx)
	}, nil
}

// fill writes every key that a GET will ask for.
func fill(ctx context.Context, client *etcd.Client) error {
	const perCall = 125 // etcd allows 128
	for from := 0; from < keys; from += perCall {
		var puts []etcd.Op
		for i := from; i < min(from+perCall, keys); i++ {
			puts = append(puts, etcd.OpPut(keyName(i), value))
		}
		if _, err := client.Txn(ctx).Then(puts...).Commit(); err != nil {
			return err
		}
	}
	return nil
}
