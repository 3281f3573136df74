package sim

import (
	"context"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/sim/network"
)

const (
	clientPort, peerPort = 6379, 16379
	// anyMember is a name for --join that resolves to another running node each time.
	anyMember = "members:16379"
	// clientHosts is how many machines the clients share.
	clientHosts = 3

	clientSubnet, targetSubnet = 254, 255
)

// world is what the clusters of a round share.
type world struct {
	fault.Setup
	network *network.Network
	latency time.Duration
	// clusters and machines count those that have been made.
	clusters, machines int

	// The clients' hosts have no latency, which Sentinel clients need, and which saves timers.
	clientHosts []*network.Host
	clients     []*network.Process
	dialers     atomic.Int64
}

// simulation is a fault.Simulation.
type simulation struct {
	*world
	// random is for the schedule's goroutine.
	random   *rand.Rand
	nodes    []*fault.Node
	founders map[string]string
	// target returns the cluster of one that backups are restored into.
	target func() *fault.Node
}

func newSimulation(setup fault.Setup) fault.Simulation {
	latencies := []time.Duration{100 * time.Microsecond, 500 * time.Microsecond, 3 * time.Millisecond}
	w := &world{Setup: setup, network: network.New(setup.Seed), latency: latencies[rand.New(rand.NewPCG(setup.Seed, 4)).IntN(len(latencies))]}
	for i := range clientHosts {
		host := w.network.AddHost(address(clientSubnet, i+1), 0)
		w.clientHosts, w.clients = append(w.clientHosts, host), append(w.clients, host.Start())
	}
	return w.AddCluster()
}

// AddCluster gives each cluster a subnet. The nodes are numbered on through the clusters.
func (w *world) AddCluster() fault.Simulation {
	s := &simulation{world: w, random: rand.New(rand.NewPCG(w.Seed, uint64(w.clusters)<<8+6)), founders: map[string]string{}}
	for i := range w.Nodes + w.Spares {
		w.machines++
		node := s.newNode("n"+strconv.Itoa(w.machines), s.founders, address(w.clusters, i+1), w.latency)
		s.nodes = append(s.nodes, node)
		if i < w.Nodes {
			s.founders[node.ID] = node.PeerAddr
		}
	}
	w.clusters++
	s.target = sync.OnceValue(func() *fault.Node {
		node := s.newNode("target", nil, address(targetSubnet, 1), 0)
		node.Launch()
		return node
	})
	return s
}

func address(subnet, host int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 0, byte(subnet), byte(host)})
}

func machineOf(node *fault.Node) *machine { return node.Machine.(*machine) }

func hostOf(node *fault.Node) *network.Host { return machineOf(node).host }

func (s *simulation) Nodes() []*fault.Node          { return s.nodes }
func (s *simulation) Block(from, to *fault.Node)    { s.network.Block(hostOf(from), hostOf(to)) }
func (s *simulation) Firewall(from, to *fault.Node) { s.network.Firewall(hostOf(from), hostOf(to)) }
func (s *simulation) Cut(a, b *fault.Node)          { s.network.Cut(hostOf(a), hostOf(b)) }
func (s *simulation) Join(node *fault.Node)         { machineOf(node).joins = true }

func (s *simulation) Heal() {
	var hosts []*network.Host
	for _, node := range s.nodes {
		hosts = append(hosts, hostOf(node))
	}
	s.network.Heal(hosts...)
}

func (s *simulation) Sent(node *fault.Node) (sent fault.Traffic) {
	sent.Messages, sent.Bytes = hostOf(node).Sent()
	return sent
}

func (s *simulation) Crash(node *fault.Node, cutsPower bool, announce func()) {
	machineOf(node).crash(cutsPower, announce)
}

func (s *simulation) Delay(from, to *fault.Node, by time.Duration) {
	s.network.Delay(hostOf(from), hostOf(to), by)
}

func (s *simulation) SetDrift(node *fault.Node, gain float64) { machineOf(node).clocks.setDrift(gain) }

// nextClient returns each of the clients' hosts in turn.
func (s *simulation) nextClient() *network.Process { return s.clients[s.dialers.Add(1)%clientHosts] }

func (s *simulation) Dialer() fault.DialFunc {
	client := s.nextClient()
	return func(ctx context.Context, _, address string) (net.Conn, error) { return client.Dial(ctx, address) }
}

func (s *simulation) someClients(random *rand.Rand) (hosts []*network.Host) {
	for _, i := range random.Perm(clientHosts)[:1+random.IntN(clientHosts)] {
		hosts = append(hosts, s.clientHosts[i])
	}
	return hosts
}

func (s *simulation) BlockClients(node *fault.Node, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, client := range s.someClients(random) {
		const requests, replies = 1, 2
		ways := 1 + random.IntN(requests|replies)
		if ways&requests != 0 {
			s.network.Block(client, hostOf(node))
		}
		if ways&replies != 0 {
			s.network.Block(hostOf(node), client)
		}
	}
}

func (s *simulation) ResetClients(node *fault.Node, seed uint64) {
	for _, client := range s.someClients(rand.New(rand.NewPCG(seed, 0))) {
		s.network.Reset(client, hostOf(node))
	}
}

func (s *simulation) ArmCrash(node *fault.Node, trap disk.Trap, cutsPower bool) {
	machineOf(node).arm(trap, cutsPower)
}

func (s *simulation) DisarmCrashes() {
	for _, node := range s.nodes {
		machineOf(node).trap.Store(nil)
		machineOf(node).disk.Disarm()
	}
}

func (s *simulation) Copy(node *fault.Node) (restore func()) {
	original := machineOf(node).disk
	copied := original.Clone()
	return func() { original.Restore(copied) }
}

// resolve returns the peer address of a running node other than the one that asks, if there is one.
func (s *simulation) resolve(asker *machine, choice uint64) string {
	address := asker.node.PeerAddr
	for i := range s.nodes {
		other := s.nodes[(int(choice%uint64(len(s.nodes)))+i)%len(s.nodes)]
		if other != asker.node {
			address = other.PeerAddr
			if p := machineOf(other).process.Load(); p != nil && !p.hasEnded() {
				break
			}
		}
	}
	return address
}
