package main

import (
	"errors"
	"fmt"
	"time"
)

const (
	// leaseMillis is also how long a client waits. No cycle comes near it.
	leaseMillis = "30000"
	// retryPause is the rest of a client that SET NX has refused.
	retryPause = 5 * time.Millisecond

	unlockScript = `if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end return 0`
)

var lockWorkloads = []workload{
	{operation: opLock, clients: 1, headline: "Lock cycles, 1 client"},
	{operation: opLock, clients: 50, headline: "Lock cycles, 50 on their own"},
	{operation: opLock, clients: 50, oneLock: true, headline: "Lock cycles, 50 on one"},
	{operation: opSetNX, clients: 1},
	{operation: opSetNX, clients: 50},
	{operation: opSetNX, clients: 50, oneLock: true},
}

func measureLocks(r *run, opts options) {
	fmt.Printf("\nLocks: cycles of acquire and release, by c clients in Go, on their own locks or all on one.\n")
	fmt.Printf("LOCK is LOCK.ACQUIRE and LOCK.RELEASE, or etcd's concurrency.Mutex at its leader. Both queue their waiters.\n")
	fmt.Printf("SETNX is SET NX PX, tried every %v, and an EVAL that deletes the key for its owner.\n", retryPause)
	compare(r, opts, lockWorkloads, direct)
}

func lockAndOwner(w workload, client int) (name, owner string) {
	owner = fmt.Sprint("client-", client)
	if w.oneLock {
		return "lock:all", owner
	}
	return "lock:" + owner, owner
}

func lockStep(c *conn, w workload, client int) step {
	name, owner := lockAndOwner(w, client)
	return func() error {
		token, err := c.do(command{"LOCK.ACQUIRE", name, owner, leaseMillis, "WAIT", leaseMillis})
		if err != nil {
			return err
		}
		if token.Null {
			return errors.New("LOCK.ACQUIRE gave up waiting")
		}
		return c.expect("1", command{"LOCK.RELEASE", name, owner})
	}
}

func setNXStep(c *conn, w workload, client int) step {
	name, owner := lockAndOwner(w, client)
	return func() error {
		for ; ; time.Sleep(retryPause) {
			granted, err := c.do(command{"SET", name, owner, "NX", "PX", leaseMillis})
			if err != nil {
				return err
			}
			if !granted.Null {
				return c.expect("1", command{"EVAL", unlockScript, "1", name, owner})
			}
		}
	}
}
