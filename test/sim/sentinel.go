package sim

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/sim/network"
)

// go-redis's Sentinel client holds three mutexes while it waits for the network, and virtual time
// would stop as soon as another of its goroutines wanted one. The library is used unmodified,
// so those waits are kept apart from outside.
//
// One mutex is held while the client asks the Sentinels for the master, which it does within
// each dial. Other dials want it, and so do Close and the handling of +switch-master. Dials and
// Close pass through a gate one at a time. A message waits only for the dial that is under way,
// as it would at the mutex: behind the queued dials too, it would arrive stale.
//
// Another is held while it takes up the first Sentinel that names a master. Those that name one
// later would wait for it, only to be ignored. So their answers are replaced by nil.
//
// The third is held while the subscription connects anew, and a timer's health check wants it.
// So the client's dials succeed or fail at once, and its host has no latency.

// SentinelClient implements fault.Simulation.
func (s *simulation) SentinelClient(options *redis.FailoverOptions, wrap func(fault.DialFunc) fault.DialFunc) (*redis.Client, func()) {
	host, gate := s.nextClient(), new(discoveryGate)
	options.Dialer = wrap(func(_ context.Context, _, address string) (net.Conn, error) {
		conn, err := host.DialAtOnce(address)
		if err != nil {
			return nil, err
		}
		return &gatedConn{Conn: conn.(*network.Conn), gate: gate}, nil
	})
	client := redis.NewFailoverClient(options)
	client.AddHook(gate)
	return client, func() {
		defer gate.enter()()
		_ = client.Close()
	}
}

// discoveryGate is a redis.Hook that lets one dial through at a time.
type discoveryGate struct {
	turns sched.Gate
	// turnEnded belongs to the latest turn, and is closed when that ends.
	turnEnded atomic.Pointer[chan struct{}]
	// isNamed means that a Sentinel has named a master in this turn.
	isNamed atomic.Bool
}

// enter begins a turn. Handling a message takes no time, so the shortest sleep lets that finish.
func (g *discoveryGate) enter() (leave func()) {
	g.turns.Lock()
	g.isNamed.Store(false)
	ended := make(chan struct{})
	g.turnEnded.Store(&ended)
	time.Sleep(time.Nanosecond) // for a message that has only just passed
	return func() {
		close(ended)
		// The messages that waited are handled before the new connection is used. With
		// latency, they would be before it was even made.
		time.Sleep(time.Nanosecond)
		g.turns.Unlock()
	}
}

func (g *discoveryGate) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		defer g.enter()()
		return next(ctx, network, address)
	}
}

func (*discoveryGate) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (*discoveryGate) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// gatedConn holds a subscription's messages back during a dial.
type gatedConn struct {
	*network.Conn
	gate                   *discoveryGate
	isSubscribed, isAsking atomic.Bool
}

func (c *gatedConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("+switch-master")) {
		c.isSubscribed.Store(true)
	}
	c.isAsking.Store(bytes.Contains(p, []byte("get-master-addr-by-name")))
	return c.Conn.Write(p)
}

func (c *gatedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.isAsking.Load() && bytes.HasPrefix(p[:n], []byte("*2\r\n")) && c.gate.isNamed.Swap(true) {
		return copy(p, "*-1\r\n"), err
	}
	if c.isSubscribed.Load() && bytes.Contains(p[:n], []byte("message")) {
		<-*c.gate.turnEnded.Load() // the subscription was made during a turn
	}
	return n, err
}
