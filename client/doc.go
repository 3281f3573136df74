// Package client takes locks on a Latchkey cluster.
//
//	c, err := client.Dial(ctx, client.Options{Addrs: []string{"db1:6379", "db2:6379", "db3:6379"}})
//	...
//	lease, err := c.Lock(ctx, "nightly")
//	...
//	defer lease.Unlock()
//	work(lease.Context(), lease.Token())
//
// A [Lease] renews itself. Its context is cancelled before the cluster can have
// given the lock to anybody else, and its token lets a store refuse a holder
// that was paused and did not notice. On Linux and macOS the lease is timed on a
// clock that goes on while the machine is suspended.
//
// A [Client] moves between nodes by itself. When the node that it talks to dies,
// hangs or is cut off, leases stay held and waiters keep their places. A waiter
// asks again every few seconds, so a proxy that drops idle connections does no harm.
//
// If the cluster is a shard, or becomes one, the Client finds the others and sends each
// call to the shard of its lock. Leases and places outlast a move between shards.
//
// A lease also guards data in the cluster: [Lease.Do] and [Lease.Transaction] take
// effect only while it holds its lock, and the keys of [Lease.Put] and [Lease.Attach]
// are deleted when it ends. For all other data, use any Redis client.
package client
