package sim

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/cluster/contact"
	"github.com/latchkey-kv/latchkey/cmd/node/daemon"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/server"
	"github.com/latchkey-kv/latchkey/test/sim/network"
)

const (
	dataDir = "data"
	version = "sim"
	// electionTimeout is the default of --election-timeout.
	electionTimeout = 300 * time.Millisecond
)

// process is one run of a node.
//
// Goroutines cannot be killed. So a process ends by being cut off from all that others can
// see: its sockets fail, its log is muted, and it is left a fork of the disk. It is then
// closed in the background, only to save the time that it would take.
type process struct {
	machine *machine
	sockets *network.Process
	logger  hclog.Logger
	// told ends when the node is to stop, or has ended.
	told      context.Context
	terminate context.CancelFunc

	ending sync.Once
	ended  chan struct{}
	status int

	mu     sync.Mutex
	random *rand.Rand
}

func newProcess(m *machine, seed uint64) *process {
	p := &process{machine: m, sockets: m.host.Start(), ended: make(chan struct{}), random: rand.New(rand.NewPCG(seed, 0))}
	p.logger = hclog.New(&hclog.LoggerOptions{Name: m.node.ID, Level: hclog.Info, Output: &m.log, TimeFormat: "15:04:05.0000"})
	p.told, p.terminate = context.WithCancel(context.Background())
	return p
}

func (p *process) start() {
	config, clients := p.config(), p.sockets.Listen(clientPort)
	go func() {
		service, err := daemon.Start(config, server.Config{Version: version}, clients, false)
		if err != nil {
			p.fatal(err)
		}
		err = service.Wait(p.told)
		if p.hasEnded() {
			service.Server.Shutdown()
			service.Node.Close()
			return
		}
		p.logger.Info("stopping")
		service.Stop()
		if err != nil {
			p.fatal(err)
		}
		p.end(0, false)
	}()
}

func (p *process) config() cluster.Config {
	m, setup := p.machine, p.machine.simulation.Setup
	config := cluster.Config{
		ID: m.node.ID, Dir: dataDir, ClientAddress: m.node.Addr,
		Peers: map[string]string{m.node.ID: m.node.PeerAddr}, PeerAddress: m.node.PeerAddr, PeerListener: p.sockets.Listen(peerPort),
		ElectionTimeout: electionTimeout, RequestTimeout: cmp.Or(setup.RequestTimeout, contact.DefaultRequestTimeout),
		SnapshotBytes: setup.SnapshotBytes, Memory: 1024 * limits.MiB,
		Release: fsm.Release{Version: version, Level: level.Latest}, Logger: p.logger, Fatal: p.fatal,
		Environment: cluster.Environment{
			WallClock: m.clocks.wall, Monotonic: m.clocks.monotonic, Random: p.draw,
			Dial: p.dial, DialClientPort: p.dial, Disk: m.disk.Mount(),
			Intercept: func(o cluster.Observer) cluster.Observer {
				return &shardObserver{Observer: slowObserver{o, p}, process: p}
			},
		},
	}
	if m.joins {
		config.Join = anyMember
	} else {
		maps.Copy(config.Peers, m.founders)
	}
	return config
}

func (p *process) draw() uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.random.Uint64()
}

func (p *process) dial(ctx context.Context, address string) (net.Conn, error) {
	if address == anyMember {
		address = p.machine.simulation.resolve(p.machine, p.draw())
	}
	return p.sockets.Dial(ctx, address)
}

// fatal does not return, as the daemon's does not.
func (p *process) fatal(err error) {
	p.logger.Error("stopping: " + err.Error())
	p.end(1, false)
	runtime.Goexit()
}

// end waits for nothing, so the node may call it with its locks held. Only the first call counts.
func (p *process) end(status int, cutsPower bool) {
	p.ending.Do(func() {
		p.logger.Info("the process has ended", "status", status)
		p.logger.SetLevel(hclog.Off)
		if cutsPower {
			p.sockets.CutPower()
		} else {
			p.sockets.Kill()
		}
		p.machine.disk.Kill()
		p.status = status
		close(p.ended)
		p.terminate()
	})
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}
