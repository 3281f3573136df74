// Package network is TCP in memory, for the goroutines of one testing/synctest bubble.
//
// As with TCP, bytes are late or the connection breaks, but none is skipped. A port with no
// listener refuses, while a host that is cut off or has no power is silent. What a fault has
// held up arrives when it ends, even if its sender has hung up. There are no keep-alive
// probes, and a connection never times out by itself.
//
// It starts no goroutine, and each end of a connection has one timer.
package network

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// never is the time of what has not happened, or will not. Times count from the Network's start.
const never time.Duration = math.MaxInt64

// Network is a set of hosts. It is safe for concurrent use, and so is all that it hands out.
type Network struct {
	began time.Time

	// mu guards the hosts, paths, processes and connections too.
	mu     sync.Mutex
	random *rand.Rand
	hosts  map[netip.Addr]*Host
	paths  map[[2]*Host]*path
	conns  map[*Conn]struct{}
	// healed is closed, and replaced, whenever a fault ends.
	healed chan struct{}
}

// New returns a Network with no hosts.
func New(seed uint64) *Network {
	return &Network{
		began: time.Now(), random: rand.New(rand.NewPCG(seed, 0)),
		hosts: map[netip.Addr]*Host{}, paths: map[[2]*Host]*path{}, conns: map[*Conn]struct{}{}, healed: make(chan struct{}),
	}
}

func (n *Network) now() time.Duration { return time.Since(n.began) }

// Host is a machine with one address.
type Host struct {
	network *Network
	ip      netip.Addr
	latency time.Duration

	listeners map[uint16]*listener
	lastPort  uint16
	// offSince is when it lost its power.
	offSince time.Duration

	sentMessages, sentBytes int64
}

// Sent counts the writes that have left the host, and their bytes.
func (h *Host) Sent() (messages, bytes int64) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	return h.sentMessages, h.sentBytes
}

// AddHost adds a host. Bytes take from half of the lesser latency of their two hosts to all
// of it. With none they take no virtual time at all.
func (n *Network) AddHost(ip netip.Addr, latency time.Duration) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hosts[ip] = &Host{network: n, ip: ip, latency: latency, listeners: map[uint16]*listener{}, offSince: never}
	return n.hosts[ip]
}

// path is one direction between two hosts.
type path struct {
	latency, delay                time.Duration
	blockedSince, firewalledSince time.Duration
}

func (n *Network) path(from, to *Host) *path {
	key := [2]*Host{from, to}
	if n.paths[key] == nil {
		n.paths[key] = &path{latency: min(from.latency, to.latency), blockedSince: never, firewalledSince: never}
	}
	return n.paths[key]
}

func (n *Network) journey(p *path) time.Duration {
	return p.delay + p.latency - time.Duration(n.random.Int64N(int64(p.latency/2)+1))
}

func (n *Network) change(from, to *Host, do func(*path)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do(n.path(from, to))
}

// Block holds up all that one host sends to another. Neither can dial the other.
func (n *Network) Block(from, to *Host) {
	n.change(from, to, func(p *path) { p.blockedSince = min(p.blockedSince, n.now()) })
}

// Firewall holds up both directions of the connections that one host dials to another.
func (n *Network) Firewall(from, to *Host) {
	n.change(from, to, func(p *path) { p.firewalledSince = min(p.firewalledSince, n.now()) })
}

// Delay makes all that one host sends to another take longer.
func (n *Network) Delay(from, to *Host, by time.Duration) {
	n.change(from, to, func(p *path) { p.delay = by })
}

// Cut breaks each connection between two hosts in the middle of its next write.
func (n *Network) Cut(a, b *Host) { n.eachBetween(a, b, func(c *Conn) { c.isDoomed = true }) }

// Reset breaks each connection between two hosts now. What has not arrived is lost.
func (n *Network) Reset(a, b *Host) {
	n.eachBetween(a, b, func(c *Conn) {
		c.dropInFlight()
		c.peer.dropInFlight()
		c.reset()
	})
}

func (n *Network) eachBetween(a, b *Host, do func(*Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.conns {
		if near, far := c.process.host, c.peer.process.host; (near == a && far == b) || (near == b && far == a) {
			do(c)
		}
	}
}

// Heal ends every Block, Firewall and Delay that has one of some hosts at either end.
func (n *Network) Heal(hosts ...*Host) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for ends, p := range n.paths {
		if slices.Contains(hosts, ends[0]) || slices.Contains(hosts, ends[1]) {
			p.delay, p.blockedSince, p.firewalledSince = 0, never, never
		}
	}
	n.wakeAll()
}

// wakeAll has whoever waits look again.
func (n *Network) wakeAll() {
	close(n.healed)
	n.healed = make(chan struct{})
	for c := range n.conns {
		c.awaitInput()
	}
}
