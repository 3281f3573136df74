package world

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

const (
	// poll is how often held traffic looks whether its way is clear.
	poll = 5 * time.Millisecond
	// A direction holds this many packets of up to this size before its sender waits.
	packetsInFlight = 256
	packetBytes     = 32 << 10
)

// Dial connects the node with an index to a peer. Every connection has one end
// that dialled, so the faults of both directions are applied there.
//
// As with TCP, bytes are late or the connection breaks, but none is skipped. What
// a partition held up arrives when it heals, even if its sender has hung up.
func (w *World) Dial(ctx context.Context, from int, address string) (net.Conn, error) {
	to, known := w.hostAt(address)
	if !known {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	out, back := &w.Hosts[from].To[to], &w.Hosts[to].To[from]
	for out.Firewalled.Load() || out.Blocked.Load() || back.Blocked.Load() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		time.Sleep(poll)
	}
	if out.Rejected.Load() {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	c := connection{dialled: out, cuts: out.Cuts.Load()}
	go c.carry(far, socket, out)
	go c.carry(socket, far, back)
	return near, nil
}

func (w *World) hostAt(address string) (index int, known bool) {
	parsed, err := netip.ParseAddrPort(address)
	for i := range w.Hosts {
		if err == nil && w.Hosts[i].PeerPort.Load() == int32(parsed.Port()) {
			return i, true
		}
	}
	return 0, false
}

type connection struct {
	dialled *Path
	cuts    int64 // of that path, when it was dialled
}

// packet is some bytes, or with none the end of the stream.
type packet struct {
	bytes []byte
	due   time.Time
}

// carry moves one direction's bytes until either end closes.
func (c connection) carry(source, sink net.Conn, path *Path) {
	packets := make(chan packet, packetsInFlight)
	go func() {
		defer close(packets)
		buffer := make([]byte, packetBytes)
		for {
			n, err := source.Read(buffer)
			packets <- packet{slices.Clone(buffer[:n]), time.Now().Add(time.Duration(path.Delay.Load()))}
			if err != nil {
				return
			}
		}
	}()
	defer sink.Close()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		for path.Blocked.Load() || c.dialled.Firewalled.Load() {
			time.Sleep(poll)
		}
		// A sink that fails is the other direction's source, and that one reports it.
		if c.dialled.Cuts.Load() != c.cuts {
			_, _ = sink.Write(p.bytes[:len(p.bytes)/2])
			_, _ = sink.Close(), source.Close()
		} else if len(p.bytes) > 0 {
			_, _ = sink.Write(p.bytes)
		}
	}
}
