package network

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// firstEphemeralPort is the lowest that a dialler is given.
const firstEphemeralPort = 32768

// Process owns sockets on a host. Once it is killed, all its calls fail.
type Process struct {
	*Network
	host        *Host
	pausedSince time.Duration
	isDead      bool
}

// Start returns a new process. It turns the host's power on if need be.
func (h *Host) Start() *Process {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if h.offSince != never {
		h.offSince = never
		h.network.wakeAll()
	}
	return &Process{Network: h.network, host: h, pausedSince: never}
}

// Pause makes the process's reads, accepts and dials wait, whatever their deadlines, and holds
// up what it writes. Its host still takes connections and bytes for it.
func (p *Process) Pause() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pausedSince = p.now()
}

// Resume ends a Pause.
func (p *Process) Resume() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resume()
}

func (p *Process) resume() {
	p.pausedSince = never
	p.wakeAll()
	for _, l := range p.host.listeners {
		l.changed.Broadcast()
	}
}

// Kill closes the process's sockets.
func (p *Process) Kill() { p.end(false) }

// CutPower is Kill with no word to the other ends. They learn of it once the host has a process again.
func (p *Process) CutPower() { p.end(true) }

func (p *Process) end(cutsPower bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isDead {
		return
	}
	p.isDead = true
	if cutsPower {
		p.host.offSince = p.now()
	}
	for _, l := range p.host.listeners {
		if l.process == p {
			l.close()
		}
	}
	for c := range p.conns {
		if c.process != p {
			continue
		}
		if cutsPower {
			c.peer.dropInFlight()
			c.finish(syscall.ECONNRESET)
		}
		c.close()
	}
	if p.pausedSince != never {
		p.resume()
	}
}

// Dial connects to IP:PORT. While it can get no answer, it waits for ctx.
func (p *Process) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for hasTravelled := false; ctx.Err() == nil; {
		p.mu.Lock()
		host, healed := p.hosts[to.Addr()], p.healed
		isSilent := !p.isDead && !p.reaches(host)
		var roundTrip time.Duration
		if !isSilent && !p.isDead && !hasTravelled {
			roundTrip = p.journey(p.path(p.host, host)) + p.journey(p.path(host, p.host))
		}
		if !isSilent && roundTrip == 0 {
			defer p.mu.Unlock()
			return p.connect(host, to)
		}
		p.mu.Unlock()
		if !isSilent {
			hasTravelled = sched.Sleep(ctx, roundTrip)
			continue
		}
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return nil, dialError(to, ctx.Err())
}

// DialAtOnce is Dial in no virtual time. It fails unless a process is accepting there now.
func (p *Process) DialAtOnce(address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	host := p.hosts[to.Addr()]
	if !p.reaches(host) {
		return nil, dialError(to, syscall.EHOSTUNREACH)
	}
	if l := host.listeners[to.Port()]; l != nil && (!l.isAccepting || l.process.pausedSince != never) {
		return nil, dialError(to, syscall.ETIMEDOUT)
	}
	return p.connect(host, to)
}

func dialError(to netip.AddrPort, err error) error {
	return &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(to), Err: err}
}

func (p *Process) reaches(host *Host) bool {
	if host == nil {
		return false
	}
	out, back := p.path(p.host, host), p.path(host, p.host)
	return min(p.pausedSince, host.offSince, out.blockedSince, out.firewalledSince, back.blockedSince) == never
}

func (p *Process) connect(host *Host, to netip.AddrPort) (net.Conn, error) {
	if p.isDead {
		return nil, dialError(to, net.ErrClosed)
	}
	l := host.listeners[to.Port()]
	if l == nil {
		return nil, dialError(to, syscall.ECONNREFUSED)
	}
	p.host.lastPort = max(p.host.lastPort+1, firstEphemeralPort)
	out := p.path(p.host, host)
	near := newConn(p, netip.AddrPortFrom(p.host.ip, p.host.lastPort), out, out)
	far := newConn(l.process, to, p.path(host, p.host), out)
	near.peer, far.peer = far, near
	l.backlog = append(l.backlog, far)
	l.changed.Signal()
	return near, nil
}

type listener struct {
	process *Process
	address netip.AddrPort
	changed sync.Cond
	backlog []*Conn
	// isAccepting is set by the first Accept.
	isAccepting, isClosed bool
}

// Listen opens a port, which must be free.
func (p *Process) Listen(port uint16) net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := &listener{process: p, address: netip.AddrPortFrom(p.host.ip, port), changed: sync.Cond{L: &p.mu}}
	p.host.listeners[port] = l
	return l
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l *listener) Accept() (net.Conn, error) {
	l.process.mu.Lock()
	defer l.process.mu.Unlock()
	l.isAccepting = true
	for !l.isClosed && (len(l.backlog) == 0 || l.process.pausedSince != never) {
		l.changed.Wait()
	}
	if l.isClosed {
		return nil, net.ErrClosed
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.process.mu.Lock()
	defer l.process.mu.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	if l.isClosed {
		return
	}
	l.isClosed = true
	delete(l.process.host.listeners, l.address.Port())
	for _, c := range l.backlog {
		c.finish(syscall.ECONNRESET)
		c.close()
	}
	l.backlog = nil
	l.changed.Broadcast()
}
