package cluster

import (
	"context"
	"math/rand/v2"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/replica"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Config describes a node.
type Config struct {
	ID  string
	Dir string
	// LogStore may be empty, for the one that the directory has, or the best.
	LogStore storage.LogStore
	// ClientAddress is where clients reach this node.
	ClientAddress string
	// Peers has the peer address of each founder, this node included. Once the
	// cluster exists it only says where members are now.
	Peers map[string]string
	// Join is the peer address of a member. With it a blank node joins that
	// member's cluster, rather than found one.
	Join string
	// PeerAddress is where the other nodes reach this one.
	PeerAddress string
	// PeerListener accepts the other nodes. A node on its own needs none.
	PeerListener net.Listener
	// PeerPasswords is what the other nodes must show that they know. Its Others are replicated.
	PeerPasswords peer.Passwords

	// ElectionTimeout is how long a leader may be silent before it is replaced.
	ElectionTimeout time.Duration
	// RequestTimeout is how long a request waits for a leader and a majority.
	RequestTimeout time.Duration
	// SnapshotBytes is the least that the log grows between two snapshots.
	SnapshotBytes int64
	// Memory is what this node may use.
	Memory limits.Memory

	Release  fsm.Release
	Observer Observer
	// Meter may be nil.
	Meter  Meter
	Logger hclog.Logger
	// Fatal ends the process. It is called when the node must not go on: its data
	// is damaged, its disk has failed, or it is not the node that it claims to be.
	Fatal func(error)

	Environment
}

// Environment is the outside world. A simulation hands in its own.
type Environment struct {
	// WallClock gives Unix time. It is never used to measure a duration.
	WallClock func() time.Time
	// Monotonic gives the time since any fixed moment. TTLs and leases are measured by it.
	Monotonic func() time.Duration
	// Random may be called on any goroutine. Secrets and identities do not come from it.
	Random func() uint64
	// Dial connects to a member's peer port, and DialClientPort to its client port.
	Dial, DialClientPort peer.DialFunc
	// Disk holds the data directory.
	Disk storage.Disk
	// Intercept, if set, returns the Observer to use in place of the node's. Computing takes
	// no time in a simulation, so that is where it makes a command slow.
	Intercept func(Observer) Observer
}

// SystemEnvironment returns the real world.
func SystemEnvironment() Environment {
	began := time.Now()
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	return Environment{
		WallClock: time.Now,
		Monotonic: func() time.Duration { return time.Since(began) },
		Random:    rand.Uint64,
		Dial:      dial, DialClientPort: dial,
		Disk: storage.SystemDisk{},
	}
}

// Observer is how the server learns what concerns its clients. The methods beyond the
// replica's are called on any goroutine, and must not wait.
type Observer interface {
	replica.Observer
	// MasterChanged says that Sentinel clients are to move between two addresses.
	MasterChanged(from, to string)
	// CutOff says that Node.IsCutOff has become true. Every request is failed next.
	CutOff()
	// Listening reports whether any client is waiting for events.
	Listening() bool
}

// Meter is told how long things take, on any goroutine. It must not wait.
type Meter interface {
	// Synced is told of each append to the log on this node's disk.
	Synced(took time.Duration)
	// Committed is told of each batch of this node's, from its packing to its apply.
	Committed(commands, bytes int, took time.Duration)
	// Confirmed is told of each read index that this node has waited for.
	Confirmed(took time.Duration)
	// LockChanged is told of each grant that begins or ends, whichever node was asked.
	LockChanged(lock.Event)
}

type noMeter struct{}

func (noMeter) Synced(time.Duration)              {}
func (noMeter) Committed(int, int, time.Duration) {}
func (noMeter) LockChanged(lock.Event)            {}
func (noMeter) Confirmed(time.Duration)           {}
