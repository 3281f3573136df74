// Package liveness finds out from the system whether anyone is still at the other end
// of a TCP connection, with or without TLS. It reads nothing, so any goroutine may ask.
package liveness

import (
	"net"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
)

const (
	// unansweredProbes in a row end a connection.
	unansweredProbes = 4
	// longestIdle is the most that Linux takes.
	longestIdle = 32767 * time.Second
)

// Policy says when a silent peer is probed, and how often. The zero Policy never probes.
type Policy struct{ Idle, Interval time.Duration }

// After returns the Policy that begins to probe after some seconds of silence, and
// gives up after about twice as many.
func After(seconds int64) Policy {
	idle := time.Duration(min(seconds, int64(longestIdle/time.Second))) * time.Second
	return Policy{Idle: idle, Interval: (idle/unansweredProbes + time.Second - 1).Truncate(time.Second)}
}

// Limit is the silence after which a peer is taken for dead, or 0 if it never is.
func (p Policy) Limit() time.Duration { return p.Idle + unansweredProbes*p.Interval }

// Apply has the system probe a connection. Reads fail once it gives up.
func (p Policy) Apply(conn net.Conn) {
	if socket, ok := rawio.Bare(conn).(*net.TCPConn); ok {
		// This fails only on a socket that is closed.
		_ = socket.SetKeepAliveConfig(net.KeepAliveConfig{Enable: p.Idle > 0, Idle: p.Idle, Interval: p.Interval, Count: unansweredProbes})
	}
}

// IsOverdue reports whether the peer has left packets unanswered for the limit. Apply
// alone is not enough: the system sends no probes while it has data to send again, and
// goes on with that for a quarter of an hour.
//
// TCP_USER_TIMEOUT would cut that short, but it also ends the connection of a peer that
// does answer, and is only slow to read.
func (p Policy) IsOverdue(conn net.Conn) bool {
	return p.Idle > 0 && ask(conn, func(fd int) bool { return unansweredFor(fd) >= p.Limit() })
}

// HasEnded reports whether the peer has closed its end, or the connection has failed.
func HasEnded(conn net.Conn) bool {
	if emulated, ok := conn.(rawio.Emulated); ok {
		return emulated.HasEnded()
	}
	return ask(conn, hasEnded)
}

func ask(conn net.Conn, question func(fd int) bool) (answer bool) {
	socket, ok := rawio.Bare(conn).(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { answer = question(int(fd)) }) == nil && answer
}
