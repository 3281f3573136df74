package disk

import "sync/atomic"

// Op is a call that changes a Memory.
type Op struct {
	// Name is create, mkdir, write, truncate, sync, rename, remove, or set for a key of raft.db.
	Name, Path string
	// IsDone says that the call has had its effect, though its caller does not know yet.
	IsDone bool
}

// Files returns the part of the data directory that the call changes.
func (o Op) Files() Files { return filesAt(o.Path) }

func (o Op) String() string {
	if o.IsDone {
		return "after " + o.Name + " " + o.Path
	}
	return "before " + o.Name + " " + o.Path
}

// Trap picks one of the coming Ops.
type Trap struct {
	// Files says which Ops count.
	Files Files
	// Skip is how many of those pass first.
	Skip int
	// After lets the Op have its effect first.
	After bool
	// Fire is called once, on the goroutine of the Op, which then goes on. It may call any method
	// of the Memory. The node may hold locks, so Fire must not wait for the node.
	Fire func(Op)
}

// Arm sets a Trap, in the place of any other. It lasts until it fires or the run ends.
func (m *Memory) Arm(trap Trap) {
	var seen atomic.Int64
	m.Watch(func(op Op) {
		counts := op.IsDone == trap.After && (trap.Files == AnyFile || trap.Files == op.Files())
		if counts && seen.Add(1) == int64(trap.Skip)+1 {
			trap.Fire(op)
		}
	})
}

// Disarm removes the Trap, or the function given to Watch.
func (m *Memory) Disarm() { m.Watch(nil) }

// Watch has a function called before and after every Op of this run, in the way of Trap.Fire.
// It takes the place of any Trap.
func (m *Memory) Watch(watcher func(Op)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.watcher = watcher
}
