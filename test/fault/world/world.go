// Package world is what a node under test has for clock, network and disk.
//
// Its conditions lie in a file that the test and every node map into memory. So
// a change holds from the instant it is made, for nodes that are paused or down
// as well, and no message about it can be late.
package world

import (
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

// MaxNodes is how many nodes a World has room for.
const MaxNodes = 16

// The variables by which a node finds its place in a World.
const (
	FileVariable  = "FAULT_WORLD"
	IndexVariable = "FAULT_INDEX"
	// DirVariable is the node's data directory, if its disk is simulated.
	DirVariable = "FAULT_DIR"
)

// World is the conditions of one cluster. Its zero value has no faults. It must
// hold no pointers.
type World struct {
	Hosts [MaxNodes]Host
}

// Host is the conditions of one node.
type Host struct {
	// PeerPort is how the others' diallers know this node.
	PeerPort atomic.Int32
	// WallOffset is how far its wall clock is ahead, as a time.Duration.
	WallOffset atomic.Int64
	Disk       disk.Conditions
	// To has the way from this node to each other one.
	To [MaxNodes]Path
}

// Path is one direction between two nodes.
type Path struct {
	// Blocked holds up the bytes that go this way, whoever dialled.
	Blocked atomic.Bool
	// Firewalled holds up both directions of the connections dialled this way.
	Firewalled atomic.Bool
	// Rejected refuses new connections this way, as a closed port does.
	Rejected atomic.Bool
	// Delay is added to each byte's journey, as a time.Duration.
	Delay atomic.Int64
	// Cuts rises to break the connections that have been dialled this way.
	Cuts atomic.Int64
}

// Open maps the World in a file, which it creates if need be. The mapping lasts
// as long as the process.
func Open(path string) (*World, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const size = unsafe.Sizeof(World{})
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return (*World)(unsafe.Pointer(&memory[0])), nil
}

// WallClock returns the host's wall time. It has no monotonic reading, so any
// duration that is measured by it shows the steps.
func (h *Host) WallClock() time.Time {
	return time.Now().Round(0).Add(time.Duration(h.WallOffset.Load()))
}
