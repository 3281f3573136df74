// Package lobby bounds the descriptors of connections that a node has not admitted as
// clients or peers, so that they cannot take those that its log needs.
package lobby

import (
	"container/list"
	"net"
	"sync"

	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
)

// Size returns how many connections one Lobby may hold.
func Size() int {
	const least, most, share = 4, 512, 32
	return min(max(process.DescriptorLimit()/share, least), most)
}

// Lobby is a bounded set of connections. When it is full it closes the oldest, so idle
// connections never keep a new one out. The zero Lobby is empty.
type Lobby struct {
	mu    sync.Mutex
	conns list.List // of net.Conn, oldest first
}

// Enter adds a connection until leave is first called.
func (l *Lobby) Enter(conn net.Conn) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for size := Size(); l.conns.Len() >= size; {
		oldest := l.conns.Remove(l.conns.Front()).(net.Conn)
		_ = rawio.Bare(oldest).Close() // TLS would wait for room to say goodbye
	}
	place := l.conns.PushBack(conn)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.conns.Remove(place)
	}
}

// Listen returns a listener whose connections are in a Lobby for as long as they are open.
func Listen(inner net.Listener) net.Listener { return &listener{Listener: inner} }

type listener struct {
	net.Listener
	lobby Lobby
}

func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return visitor{conn, l.lobby.Enter(conn)}, nil
}

type visitor struct {
	net.Conn
	leave func()
}

func (v visitor) Close() error {
	v.leave()
	return v.Conn.Close()
}
