package fault

import (
	"context"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Setup describes the cluster that a round needs.
type Setup struct {
	Round
	// T takes the driver's failures and cleanups.
	T harness.T
	// Violated reports a broken promise that only the driver can see.
	Violated func(checker, format string, args ...any)
	// Spares is how many machines there are besides the founders.
	Spares        int
	SnapshotBytes int64
	// RequestTimeout is 0 for the default.
	RequestTimeout time.Duration
	// ShardChanged must be told, with the replica locked, of each entry that changes a running node's shard.State.
	ShardChanged func(node *Node, index fsm.Index, state *shard.State)
}

// DialFunc opens a client's connection. The result is also a syscall.Conn.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Cluster is machines and the network between them. A fault holds from the moment its
// method returns, through restarts, until it is undone.
type Cluster interface {
	// Nodes returns the founders, and then the spares. None has been launched at first.
	Nodes() []*Node
	// Dialer returns one client's way to the nodes.
	Dialer() DialFunc

	// Block holds up all that one node sends to another. Neither can dial the other.
	Block(from, to *Node)
	// Firewall holds up the connections that one node dials to another.
	Firewall(from, to *Node)
	// Delay makes all that one node sends to another take longer.
	Delay(from, to *Node, by time.Duration)
	// Cut breaks each connection between two nodes, in the middle of its next message.
	Cut(a, b *Node)
	// Heal ends every fault of the network that touches these machines. What was held up is delivered.
	Heal()

	// Backup writes a backup to a file, or fails within some seconds and leaves none.
	Backup(file string) error
	// Restore loads a backup into another cluster, and returns a node of that.
	Restore(file string) (*Node, error)
}

// Node is a machine, with the name and the addresses of the node that it runs.
type Node struct {
	ID, Addr, PeerAddr string
	Machine
}

// Machine runs one node's process, again and again. Only the schedule's goroutine uses it.
type Machine interface {
	// Launch starts the process, and does not wait.
	Launch()
	// Launched reports whether the process has been started, and not waited for since.
	Launched() bool
	// Up reports whether it has been launched, and is not paused.
	Up() bool
	// Exited reports whether it has ended, and is yet to be waited for.
	Exited() bool
	// Wait returns its exit status, or Killed.
	Wait() int
	// Stop ends it gracefully, and waits for it.
	Stop()
	// Abort kills it. Wait must follow.
	Abort()
	// CutPower is Abort for the whole machine, which may tell nobody that its connections are gone.
	CutPower()
	Pause()
	Resume()
	// Log returns all that the node has logged, over all its runs.
	Log() string

	StepClock(by time.Duration)
	WallClock() time.Time

	Disk() *disk.Conditions
	// LoseUnsynced does to the disk of a node that is down what a loss of power may do.
	LoseUnsynced(seed uint64)
	// Wipe deletes the data directory of a node that is down.
	Wipe()
}

// Traffic counts writes to sockets, and their bytes.
type Traffic struct{ Messages, Bytes int64 }

// Killed is the exit status of a process that did not end by itself.
const Killed = -1

// Simulation is a Cluster that has the faults which real processes on one machine cannot have.
type Simulation interface {
	Cluster
	// AddCluster returns another, with as many machines, on the same network.
	AddCluster() Simulation
	// Sent returns all that a machine has sent so far.
	Sent(node *Node) Traffic
	// Crash ends a node's process now, if it runs, and calls announce just before. Any goroutine may call it.
	Crash(node *Node, cutsPower bool, announce func())
	// ArmCrash has a node killed when a trap on its disk fires, in this run or a later one,
	// or has its power cut. The trap's Fire is called just before.
	ArmCrash(node *Node, trap disk.Trap, cutsPower bool)
	// DisarmCrashes takes back those that have not struck.
	DisarmCrashes()
	// SetDrift makes a node's monotonic clock gain a fraction of the time, or lose it.
	SetDrift(node *Node, gain float64)
	// SlowDown makes a write of SlowKey on a node last until a time, with the replica locked.
	SlowDown(node *Node, until time.Time)
	// BlockClients holds up what some or all of the clients send to a node, or get from it, until Heal.
	BlockClients(node *Node, seed uint64)
	// ResetClients breaks the connections of some or all of a node's clients.
	ResetClients(node *Node, seed uint64)
	// Copy copies a node's data directory. restore puts the copy in its place while the node is down.
	Copy(node *Node) (restore func())
	// Join has a node start with --join from now on, and not with --peers.
	Join(node *Node)
	// SentinelClient is redis.NewFailoverClient for virtual time. Its dialler goes through wrap.
	SentinelClient(options *redis.FailoverOptions, wrap func(DialFunc) DialFunc) (client *redis.Client, closeIt func())
}
