package disk

import (
	"encoding/json"
	"io"
	"os"
	"syscall"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// memoryFile is an open file of a Mount.
type memoryFile struct {
	mount *Mount
	// path is the name that it was opened by.
	path                          string
	inode                         *inode
	isWritable, hasLock, isClosed bool
}

func (f *memoryFile) call(name string, do func() error) error {
	return f.mount.call(name, f.path, func() error {
		if f.isClosed {
			return os.ErrClosed
		}
		return do()
	})
}

func (f *memoryFile) change(name string, do func(Fault) error) error {
	return f.mount.change(name, f.path, func(fault Fault) error {
		switch {
		case f.isClosed:
			return os.ErrClosed
		case !f.isWritable:
			return syscall.EBADF
		}
		return do(fault)
	})
}

func (f *memoryFile) ReadAt(p []byte, at int64) (n int, _ error) {
	err := f.call("read", func() error {
		n = f.inode.cached.read(p, at)
		if n < len(p) {
			return io.EOF
		}
		return nil
	})
	return n, err
}

func (f *memoryFile) WriteAt(p []byte, at int64) (n int, _ error) {
	err := f.change("write", func(fault Fault) error {
		taken, err := fault.accepts(f.path, p)
		if growth := at + int64(len(taken)) - f.inode.cached.size; growth > 0 {
			if excess := growth - f.mount.freeBytes(); excess > 0 {
				taken, err = taken[:max(int64(len(taken))-excess, 0)], syscall.ENOSPC
			}
		}
		f.inode.write(taken, at)
		n = len(taken)
		return err
	})
	return n, err
}

func (f *memoryFile) Size() (size int64, _ error) {
	err := f.call("stat", func() error {
		size = f.inode.cached.size
		return nil
	})
	return size, err
}

func (f *memoryFile) Truncate(size int64) error {
	return f.change("truncate", func(Fault) error {
		f.inode.truncate(size)
		return nil
	})
}

func (f *memoryFile) Sync() error { return f.change("sync", f.syncUnder) }

func (f *memoryFile) syncUnder(fault Fault) error {
	if err := fault.syncError(f.path); err != nil {
		f.inode.failSync()
		return err
	}
	f.inode.sync()
	return nil
}

func (f *memoryFile) SyncData() error { return f.Sync() }

// WriteBack has nothing to do, since a power loss may keep any sector that has been written.
func (f *memoryFile) WriteBack() error { return nil }

func (f *memoryFile) IsUnlinked() (isUnlinked bool) {
	_ = f.call("stat", func() error { // a closed file is not known to be
		isUnlinked = f.inode.isUnlinked
		return nil
	})
	return isUnlinked
}

func (f *memoryFile) Close() error {
	return f.call("close", func() error {
		if f.hasLock {
			f.inode.isLocked = false
		}
		f.isClosed = true
		return nil
	})
}

// keyValues stands in for bolt. It keeps all keys as JSON in a file that is never torn, so they are
// copied and wiped with the other files. If the sync of a Set fails, the new value is in the cache alone.
type keyValues struct {
	file   *memoryFile
	values map[string][]byte
}

// OpenBolt implements storage.Disk.
func (m *Mount) OpenBolt(path string, readOnly bool) (vfs.KeyValues, error) {
	flag := os.O_RDONLY
	if !readOnly {
		flag = os.O_RDWR
		empty := &inode{isAtomic: true}
		empty.write([]byte("{}"), 0)
		empty.sync()
		if err := m.create("create", path, empty); err != nil {
			return nil, err
		}
	}
	content, err := vfs.ReadFile(m, path)
	if err != nil {
		return nil, err
	}
	store := new(keyValues)
	if err := json.Unmarshal(content, &store.values); err != nil {
		return nil, err
	}
	store.file, err = m.open(path, flag)
	return store, err
}

func (s *keyValues) Get(key []byte) (value []byte, _ error) {
	err := s.file.call("read", func() error {
		stored, found := s.values[string(key)]
		if !found {
			return raftboltdb.ErrKeyNotFound
		}
		value = append(value, stored...)
		return nil
	})
	return value, err
}

func (s *keyValues) Set(key, value []byte) error {
	return s.file.change("set", func(fault Fault) error {
		if _, err := fault.accepts(s.file.path, nil); err != nil {
			return err
		}
		s.values[string(key)] = append([]byte(nil), value...)
		content, _ := json.Marshal(s.values) // plain data
		s.file.inode.truncate(0)
		s.file.inode.write(content, 0)
		return s.file.syncUnder(fault)
	})
}

func (s *keyValues) Close() error { return s.file.Close() }
