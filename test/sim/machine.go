package sim

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/sim/network"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// machine is a fault.Machine.
type machine struct {
	simulation *simulation
	node       *fault.Node
	host       *network.Host
	disk       *disk.Memory
	clocks     clocks
	log        log

	// founders is for --peers, unless the node joins.
	founders map[string]string
	joins    bool
	// process is nil unless the node has been launched.
	process  atomic.Pointer[process]
	isPaused bool
	// trap is set on each run, until it fires. hasCrashed then stays set until the next launch.
	trap       atomic.Pointer[disk.Trap]
	hasCrashed atomic.Bool
	// slowUntil is when a write of fault.SlowKey ends, in Unix nanoseconds.
	slowUntil atomic.Int64
}

func (s *simulation) newNode(id string, founders map[string]string, ip netip.Addr, latency time.Duration) *fault.Node {
	m := &machine{simulation: s, founders: founders, host: s.network.AddHost(ip, latency), disk: disk.NewMemory(disk.Options{Seed: s.random.Uint64()})}
	m.node = &fault.Node{ID: id, Addr: netip.AddrPortFrom(ip, clientPort).String(), PeerAddr: netip.AddrPortFrom(ip, peerPort).String(), Machine: m}
	m.clocks.boot(0)
	var err error
	if m.log.file, err = os.Create(filepath.Join(s.Folder, id+".log")); err != nil {
		s.T.Fatalf("%v", err)
	}
	return m.node
}

func (m *machine) Launch() {
	if m.hasCrashed.Swap(false) {
		m.checkVote()
	}
	m.clocks.boot(time.Duration(m.simulation.random.Int64N(int64(time.Hour))))
	p := newProcess(m, m.simulation.random.Uint64())
	m.process.Store(p)
	if trap := m.trap.Load(); trap != nil {
		m.disk.Arm(*trap)
	}
	p.start()
}

func (m *machine) arm(trap disk.Trap, cutsPower bool) {
	announce := trap.Fire
	trap.Fire = func(op disk.Op) {
		m.crash(cutsPower, func() {
			m.trap.Store(nil)
			announce(op)
		})
	}
	m.trap.Store(&trap)
	m.disk.Arm(trap)
}

func (m *machine) crash(cutsPower bool, announce func()) {
	if p := m.process.Load(); p != nil && !p.hasEnded() {
		m.hasCrashed.Store(true)
		announce()
		p.end(fault.Killed, cutsPower)
	}
}

func (m *machine) Launched() bool             { return m.process.Load() != nil }
func (m *machine) Up() bool                   { return m.Launched() && !m.isPaused }
func (m *machine) Exited() bool               { return m.Launched() && m.process.Load().hasEnded() }
func (m *machine) Abort()                     { m.process.Load().end(fault.Killed, false) }
func (m *machine) CutPower()                  { m.process.Load().end(fault.Killed, true) }
func (m *machine) Log() string                { return m.log.String() }
func (m *machine) StepClock(by time.Duration) { m.clocks.step(by) }
func (m *machine) WallClock() time.Time       { return m.clocks.wall() }
func (m *machine) Disk() *disk.Conditions     { return &m.disk.Conditions }
func (m *machine) Wipe()                      { m.disk.Wipe() }

// LoseUnsynced has no use for a seed, since the disk has its own.
func (m *machine) LoseUnsynced(uint64) { m.disk.LosePower() }

func (m *machine) Wait() int {
	p := m.process.Load()
	select {
	case <-p.ended:
	case <-time.After(harness.Patience):
		saveStacks(m.simulation.Folder)
		m.simulation.T.Fatalf("%s did not exit: see %s", m.node.ID, stacksFile)
	}
	if m.isPaused {
		m.Resume()
	}
	m.process.Store(nil)
	return p.status
}

func (m *machine) Stop() {
	m.process.Load().terminate()
	if status := m.Wait(); status != 0 {
		m.simulation.T.Errorf("%s exited with status %d when it was told to stop", m.node.ID, status)
	}
}

// Pause freezes the node's sockets and its disk. That only approximates a pause: goroutines cannot
// be stopped, so the node's timers go on firing, and it sees time pass until it waits for either.
func (m *machine) Pause() {
	m.isPaused = true
	m.process.Load().sockets.Pause()
	m.disk.Set(disk.Frozen)
}

func (m *machine) Resume() {
	m.isPaused = false
	m.process.Load().sockets.Resume()
	m.disk.Set(disk.Healthy)
}

// log is a node's, over all its runs. It goes to a file line by line, as a panic ends the whole simulation.
type log struct {
	mu   sync.Mutex
	text strings.Builder
	file *os.File
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(p)
	return l.file.Write(p)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
