// Package rawio reads and writes sockets without telling Go's scheduler.
//
// The scheduler takes every system call for one that may block. So it wakes its
// monitor thread, which then polls fifty thousand times a second for as long as
// there is work. Go's sockets never block, and without that thread a node on two
// cores answers a quarter more reads. Files do block, and must not come this way.
package rawio

import (
	"io"
	"net"
	"os"
	"syscall"
)

// Emulated is a connection with no descriptor, which answers by itself what the system
// is otherwise asked.
type Emulated interface {
	// TryWrite writes what it can without waiting, and returns the rest.
	TryWrite(p []byte) (rest []byte)
	// HasInput reports whether a Read would find bytes, or the end of them.
	HasInput() bool
	// HasEnded reports whether the other end has closed, or the connection has failed.
	HasEnded() bool
}

// Socket is one goroutine's way to a connection. Another needs its own.
type Socket struct {
	conn     net.Conn
	raw      syscall.RawConn // nil if conn is not a bare socket
	emulated Emulated        // nil unless conn is one

	// The call under way is kept here, so that it allocates nothing.
	buffer      []byte
	count       int
	err         error
	read, write func(fd uintptr) (done bool)
}

// New returns a Socket that heeds the connection's deadlines and its closing.
func New(conn net.Conn) *Socket {
	s := &Socket{conn: conn}
	switch bare := conn.(type) {
	case Emulated:
		s.emulated = bare
	case syscall.Conn:
		s.raw, _ = bare.SyscallConn()
	}
	s.read = func(fd uintptr) bool {
		s.count, s.err = read(int(fd), s.buffer)
		return s.err != syscall.EAGAIN //nolint:errorlint // a bare errno
	}
	s.write = func(fd uintptr) bool {
		s.count, s.err = write(int(fd), s.buffer)
		return true
	}
	return s
}

// Read is the connection's Read.
func (s *Socket) Read(p []byte) (int, error) {
	if s.raw == nil || len(p) == 0 {
		return s.conn.Read(p)
	}
	s.buffer = p
	err := s.raw.Read(s.read)
	switch s.buffer = nil; {
	case err != nil:
		return 0, err
	case s.err != nil:
		return 0, os.NewSyscallError("read", s.err)
	case s.count == 0:
		return 0, io.EOF
	}
	return s.count, nil
}

// Bare returns the connection beneath TLS, or the same one if it has no TLS.
func Bare(conn net.Conn) net.Conn {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return secure.NetConn()
	}
	return conn
}

// HasInput reports whether bytes, or the end of them, wait in the system's buffer.
// A Read whose deadline has passed does not look.
func (s *Socket) HasInput() (has bool) {
	if s.emulated != nil {
		return s.emulated.HasInput()
	}
	bare, ok := Bare(s.conn).(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := bare.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		has = err == nil
	}) == nil && has
}

// TryWrite writes what it can without waiting, and returns the rest. If the
// connection has failed, writing the rest in the usual way will say so.
func (s *Socket) TryWrite(p []byte) (rest []byte) {
	if s.emulated != nil {
		return s.emulated.TryWrite(p)
	}
	if s.raw == nil || len(p) == 0 {
		return p
	}
	s.buffer = p
	err := s.raw.Write(s.write)
	if s.buffer = nil; err != nil || s.err != nil {
		return p
	}
	return p[s.count:]
}
