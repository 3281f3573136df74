package disk

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// Mount is a Memory as one run of a node sees it. It is a storage.Disk. Relative paths start at the root.
type Mount struct {
	memory *Memory
	root   *inode
}

// FirstSegmentBytes implements storage.Disk.
func (m *Mount) FirstSegmentBytes() int64 { return m.memory.options.FirstSegmentBytes }

// current reports whether the run has not ended yet, and returns its watcher.
func (m *Mount) current() (isLive bool, watcher func(Op)) {
	m.memory.mu.Lock()
	defer m.memory.mu.Unlock()
	if m.root != m.memory.root {
		return false, nil
	}
	return true, m.memory.watcher
}

func (m *Mount) faultAt(path string) Fault {
	if Fault(m.memory.Fault.Load()) == Healthy {
		return Healthy
	}
	if isLive, _ := m.current(); !isLive {
		return Healthy
	}
	return m.memory.faultOf(filesAt(path))
}

// call runs do with the inodes locked, once the disk is not frozen.
func (m *Mount) call(name, path string, do func() error) error {
	for m.memory.Grace.Load() <= 0 && m.faultAt(path) == Frozen {
		time.Sleep(pollInterval)
	}
	m.memory.mu.Lock()
	defer m.memory.mu.Unlock()
	err := do()
	if errno, isBare := err.(syscall.Errno); isBare { //nolint:errorlint // a wrapped one has its path already
		return &os.PathError{Op: name, Path: path, Err: errno}
	}
	return err
}

// change is call for an Op. Those that write or sync take their time, and are given the fault that they meet.
func (m *Mount) change(name, path string, do func(Fault) error) error {
	m.report(Op{name, path, false})
	defer m.report(Op{name, path, true})
	if name == "sync" || name == "set" {
		time.Sleep(m.memory.options.SyncTime + time.Duration(m.memory.SyncDelay.Load()))
	}
	fault := Healthy
	if name == "sync" || name == "set" || name == "write" {
		fault = m.memory.meet(func() Fault { return m.faultAt(path) })
	}
	return m.call(name, path, func() error { return do(fault) })
}

func (m *Mount) report(op Op) {
	if _, watcher := m.current(); watcher != nil {
		watcher(op)
	}
}

// find returns nil if there is nothing at a path.
func (m *Mount) find(path string) *inode {
	found := m.root
	for name := range strings.SplitSeq(filepath.Clean(path), string(filepath.Separator)) {
		if found != nil && name != "" && name != "." {
			found = found.names[name]
		}
	}
	return found
}

// use runs do on what is at a path.
func (m *Mount) use(name, path string, do func(*inode) error) error {
	return m.call(name, path, func() error {
		if found := m.find(path); found != nil {
			return do(found)
		}
		return syscall.ENOENT
	})
}

// changeName runs do on the folder that has the last name of a path.
func (m *Mount) changeName(name, path string, do func(folder *inode, base string) error) error {
	return m.change(name, path, func(Fault) error {
		if folder := m.find(filepath.Dir(path)); folder != nil && folder.isFolder() {
			return do(folder, filepath.Base(path))
		}
		return syscall.ENOENT
	})
}

// create puts an inode at a path, unless something is there.
func (m *Mount) create(name, path string, created *inode) error {
	if vfs.Exists(m, path) {
		return nil
	}
	return m.changeName(name, path, func(folder *inode, base string) error {
		if folder.names[base] == nil {
			folder.changeName(nameChange{to: base, target: created})
		}
		return nil
	})
}

// OpenFile implements vfs.FS.
func (m *Mount) OpenFile(path string, flag int) (vfs.File, error) {
	file, err := m.open(path, flag)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (m *Mount) open(path string, flag int) (*memoryFile, error) {
	if flag&os.O_CREATE != 0 {
		if err := m.create("create", path, new(inode)); err != nil {
			return nil, err
		}
	}
	file := &memoryFile{mount: m, path: path, isWritable: flag&os.O_RDWR != 0}
	var size int64
	err := m.use("open", path, func(found *inode) error {
		if found.isFolder() {
			return syscall.EISDIR
		}
		file.inode, size = found, found.cached.size
		return nil
	})
	if err == nil && flag&os.O_TRUNC != 0 && size > 0 {
		err = file.Truncate(0)
	}
	return file, err
}

// Size implements vfs.FS.
func (m *Mount) Size(path string) (size int64, _ error) {
	err := m.use("stat", path, func(found *inode) error {
		size = found.cached.size
		return nil
	})
	return size, err
}

// List implements vfs.FS.
func (m *Mount) List(dir string) (names []string, _ error) {
	err := m.use("open", dir, func(found *inode) error {
		if !found.isFolder() {
			return syscall.ENOTDIR
		}
		names = slices.Sorted(maps.Keys(found.names))
		return nil
	})
	return names, err
}

// MkdirAll implements vfs.FS. The folders above the last are made durable, as if an operator had made them.
func (m *Mount) MkdirAll(dir string) error {
	dir = filepath.Clean(dir)
	if parent := filepath.Dir(dir); !vfs.Exists(m, parent) {
		if err := errors.Join(m.MkdirAll(parent), m.SyncDir(filepath.Dir(parent))); err != nil {
			return err
		}
	}
	return m.create("mkdir", dir, newFolder())
}

// Rename implements vfs.FS.
func (m *Mount) Rename(from, to string) error {
	return m.changeName("rename", from, func(folder *inode, base string) error {
		moved, replaced := folder.names[base], folder.names[filepath.Base(to)]
		switch {
		case filepath.Dir(from) != filepath.Dir(to):
			return syscall.EXDEV
		case moved == nil:
			return syscall.ENOENT
		case replaced != nil && (replaced.isFolder() || moved.isFolder()):
			return syscall.EEXIST
		case replaced != nil && replaced != moved:
			replaced.unlink()
		}
		folder.changeName(nameChange{base, filepath.Base(to), moved})
		return nil
	})
}

// RemoveAll implements vfs.FS. Each name is removed by an Op of its own.
func (m *Mount) RemoveAll(path string) error {
	names, err := m.List(path)
	if errors.Is(err, syscall.ENOENT) {
		return nil
	}
	for _, name := range names {
		if err := m.RemoveAll(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	return m.changeName("remove", path, func(folder *inode, base string) error {
		if removed := folder.names[base]; removed != nil {
			removed.unlink()
			folder.changeName(nameChange{from: base})
		}
		return nil
	})
}

// SyncDir implements vfs.FS. After a failure the names stay at risk, until a sync succeeds.
func (m *Mount) SyncDir(dir string) error {
	return m.change("sync", dir, func(fault Fault) error {
		folder := m.find(dir)
		if folder == nil {
			return syscall.ENOENT
		}
		if err := fault.syncError(dir); err != nil {
			return err
		}
		folder.sync()
		return nil
	})
}

// Lock implements vfs.FS.
func (m *Mount) Lock(path string) (io.Closer, error) {
	file, err := m.open(path, os.O_CREATE|os.O_RDWR)
	if err != nil {
		return nil, err
	}
	return file, m.call("flock", path, func() error {
		if file.inode.isLocked {
			return syscall.EWOULDBLOCK
		}
		file.inode.isLocked, file.hasLock = true, true
		return nil
	})
}

// Space implements vfs.FS.
func (m *Mount) Space(path string) (space vfs.Space, _ error) {
	err := m.use("statfs", path, func(*inode) error {
		space = vfs.Space{FreeBytes: m.freeBytes(), TotalBytes: m.memory.capacity}
		return nil
	})
	if m.faultAt(path) == Full {
		space.FreeBytes = 0
	}
	return space, err
}

func (m *Mount) freeBytes() int64 {
	if m.root != m.memory.root {
		return defaultCapacityBytes
	}
	return max(m.memory.capacity-m.root.usedBytes(), 0)
}
