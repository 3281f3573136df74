package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/client"
)

func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{Addrs: addrs}) // such as "db1:6379", "db2:6379", "db3:6379"
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	lease, err := c.Lock(ctx, "nightly", client.TTL(30*time.Second))
	if err != nil {
		log.Fatal(err)
	}
	defer lease.Unlock()

	// Work under the lease's context, which ends before anybody else can get the lock.
	for step := 1; step <= 2 && lease.Context().Err() == nil; step++ {
		fmt.Println("step", step)
	}
	// Output:
	// step 1
	// step 2
}

func ExampleClient_TryLock() {
	ctx, c := dial()
	defer c.Close()
	first := must(c.TryLock(ctx, "report", client.Note("host a")))
	defer first.Unlock()

	if _, err := c.TryLock(ctx, "report"); errors.Is(err, client.ErrHeld) {
		fmt.Println("held by", must(c.Info(ctx, "report")).Holders[0].Note)
	}
	// Output: held by host a
}

func ExampleClient_LockAll() {
	ctx, c := dial()
	defer c.Close()
	lease := must(c.LockAll(ctx, []string{"account:2", "account:1"}))
	defer lease.Unlock()

	fmt.Println(must(c.Names(ctx, "account:*")))
	// Output: [account:1 account:2]
}

func ExampleLease_Do() {
	ctx, c := dial()
	defer c.Close()
	lease := must(c.Lock(ctx, "invoices"))
	defer lease.Unlock()
	fmt.Println(lease.Do(ctx, "SET", "invoices:last", 41).Text())

	must(c.Break(ctx, "invoices"))
	err := lease.Do(ctx, "SET", "invoices:last", 42).Err()
	fmt.Println("lost:", errors.Is(err, client.ErrLost))
	// Output:
	// OK <nil>
	// lost: true
}

func ExampleLease_Transaction() {
	ctx, c := dial()
	defer c.Close()
	lease := must(c.Lock(ctx, "stock"))
	defer lease.Unlock()

	// Both commands run, or neither does.
	replies := must(lease.Transaction(ctx, []any{"DECRBY", "stock:shelf", 3}, []any{"INCRBY", "stock:van", 3}))
	fmt.Println(replies[0].Val(), replies[1].Val())

	// As in Redis, a command that fails as it runs does not undo the others.
	replies, err := lease.Transaction(ctx, []any{"LPOP", "stock:van"}, []any{"INCR", "stock:van"})
	fmt.Println(err, replies[1].Val())

	must(c.Break(ctx, "stock"))
	_, err = lease.Transaction(ctx, []any{"DEL", "stock:shelf"}, []any{"DEL", "stock:van"})
	fmt.Println("fenced:", errors.Is(err, client.ErrFenced))
	// Output:
	// -3 3
	// WRONGTYPE Operation against a key holding the wrong kind of value 4
	// fenced: true
}

func ExampleLease_Put() {
	ctx, c := dial()
	defer c.Close()
	lease := must(c.Lock(ctx, "web:1"))
	if err := lease.Put(ctx, "services:web:1", "10.0.0.5:8080"); err != nil {
		log.Fatal(err)
	}
	data := redis.NewClient(&redis.Options{Addr: addrs[0]})
	defer data.Close()
	fmt.Println(data.Get(ctx, "services:web:1").Val())

	lease.Unlock() // or the process dies, or the lock is broken
	fmt.Println("left:", data.Exists(ctx, "services:web:1").Val())
	// Output:
	// 10.0.0.5:8080
	// left: 0
}

func ExampleLease_Attach() {
	ctx, c := dial()
	defer c.Close()
	lease := must(c.Lock(ctx, "import"))
	must(lease.Do(ctx, "HSET", "import:progress", "rows", 0).Result())
	fmt.Println("attached:", must(lease.Attach(ctx, "import:progress", "import:missing")))
	lease.Unlock()

	next := must(c.Lock(ctx, "import"))
	defer next.Unlock()
	fmt.Println("left:", next.Do(ctx, "EXISTS", "import:progress").Val())
	// Output:
	// attached: 1
	// left: 0
}

func ExampleClient_History() {
	ctx, c := dial()
	defer c.Close()
	must(c.Lock(ctx, "deploy", client.Note("host a"))).Unlock()
	must(c.Lock(ctx, "deploy", client.Note("host b")))
	must(c.Break(ctx, "deploy"))

	for _, event := range must(c.History(ctx, client.HistoryQuery{Pattern: "deploy", Since: time.Now().Add(-time.Hour)})) {
		fmt.Println(event.Kind, event.Note)
	}
	// Output:
	// broken host b
	// granted host b
	// released host a
	// granted host a
}

func ExampleLimit() {
	ctx, c := dial()
	defer c.Close()
	for range 3 {
		lease, err := c.TryLock(ctx, "builds", client.Limit(2))
		if err != nil {
			fmt.Println(err)
			continue
		}
		defer lease.Unlock()
		fmt.Println("building")
	}
	// Output:
	// building
	// building
	// the lock is held
}

func ExampleShared() {
	ctx, c := dial()
	defer c.Close()
	for range 2 {
		reader := must(c.Lock(ctx, "catalog", client.Shared()))
		defer reader.Unlock()
	}
	_, err := c.Lock(ctx, "catalog", client.Wait(10*time.Millisecond))
	fmt.Println("a writer finds that", err)
	// Output: a writer finds that the lock is held
}

func ExampleOwner() {
	ctx, c := dial()
	defer c.Close()
	request := client.Owner("request 7f3a") // no other process may use the same
	outer := must(c.Lock(ctx, "cart", request))
	defer outer.Unlock()

	inner := must(c.Lock(ctx, "cart", request))
	fmt.Println("same token:", inner.Token() == outer.Token())
	fmt.Println("unlocked:", inner.Unlock() == nil)
	fmt.Println("holds left:", must(c.Info(ctx, "cart")).Holders[0].Holds)
	// Output:
	// same token: true
	// unlocked: true
	// holds left: 1
}

func ExampleElection() {
	ctx, c := dial()
	defer c.Close()
	election := c.Election("scheduler")
	leadership := must(election.Campaign(ctx, "host a")) // it leads until leadership.Context() ends
	go election.Campaign(ctx, "host b")                  //nolint:errcheck // stands for another process

	for leader := range election.Observe(ctx) {
		if leader.Value == "host a" {
			fmt.Println("host a leads, and resigns:", leadership.Resign() == nil)
		} else if leader.Value == "host b" {
			fmt.Println("host b leads")
			break
		}
	}
	// Output:
	// host a leads, and resigns: true
	// host b leads
}

func dial() (context.Context, *client.Client) {
	ctx := context.Background()
	return ctx, must(client.Dial(ctx, client.Options{Addrs: addrs}))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
