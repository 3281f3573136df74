// Package lock holds the grants, the queues and the fencing tokens of all locks.
// It knows nothing of keys, replies or Raft.
//
// A lock has no object of its own. It is only the claims on its name: one for each owner that holds it
// or waits for it. So a free lock takes no memory. Claims never change once they are stored, and lie
// in copy-on-write trees, one for each order in which they are looked for. That makes a snapshot take
// constant time, and a change logarithmic time for each claim that it ends or grants.
//
// A claim is over once its deadline has passed, whether or not Sweep has come to
// it. Methods that read look past such claims, and methods that write first
// remove those of the locks that they touch.
//
// All queues are in one order, that of arrival, and a waiter is granted only
// when it is first in the queue of each of its names. The oldest waiter thus
// never waits for another waiter, so waits for several names cannot deadlock.
package lock
