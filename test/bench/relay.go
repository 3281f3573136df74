package main

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A direction holds this many packets of up to this size before its sender waits.
const (
	packetsInFlight = 256
	packetBytes     = 64 << 10
)

// relay is a slow network. It makes bytes late, and does not limit their rate.
type relay struct {
	delay time.Duration

	packets, heldNanos atomic.Int64
}

type packet struct {
	bytes   []byte
	arrived time.Time
}

func (n *relay) meanDelay() time.Duration {
	return time.Duration(n.heldNanos.Load() / n.packets.Load())
}

// listen returns an address that leads to the target until the run ends.
func (n *relay) listen(r *run, target string) string {
	listener, err := net.Listen("tcp", harness.Address(harness.FreePort(r)))
	r.must(err)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil { // the member is yet to start, and its peer will dial again
				_ = near.Close()
				continue
			}
			running.Go(func() { n.carry(ctx, near, far) })
			running.Go(func() { n.carry(ctx, far, near) })
		}
	})
	r.Cleanup(func() {
		_ = listener.Close()
		stop()
		running.Wait()
	})
	return listener.Addr().String()
}

// carry moves one direction's bytes until its source closes, or ctx ends.
func (n *relay) carry(ctx context.Context, source, sink net.Conn) {
	defer sink.Close()
	defer context.AfterFunc(ctx, func() { _ = source.Close() })()
	packets := make(chan packet, packetsInFlight)
	go func() {
		defer close(packets)
		for buffer := make([]byte, packetBytes); ; {
			size, err := source.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{slices.Clone(buffer[:size]), time.Now()}
		}
	}()
	for p := range packets {
		time.Sleep(n.delay - time.Since(p.arrived))
		n.heldNanos.Add(int64(time.Since(p.arrived)))
		n.packets.Add(1)
		_, _ = sink.Write(p.bytes) // a sink that fails is the other direction's source
	}
}
