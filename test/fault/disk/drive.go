package disk

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// syncTime is how long a healthy sync takes, and so how long a power cut has in
// which to fall between a write and its sync.
const syncTime = 500 * time.Microsecond

// Drive stands between a process and the system calls that change its files.
// Each method takes the real call, and makes it unless a fault is in the way.
type Drive struct {
	dir        string
	platter    platter
	conditions *Conditions

	mu sync.Mutex
	// unsynced has the changes to each file that this process has synced before.
	// Of any other file, every byte may be an earlier process's unsynced write.
	unsynced map[id][]span
	// lost caches the platter's lists of lost sectors.
	lost   map[id][]int64
	buffer [64 << 10]byte
}

type span struct{ offset, length int64 }

// NewDrive returns the Drive of a data directory, which need not exist yet.
func NewDrive(dir string, conditions *Conditions) (*Drive, error) {
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(parent, filepath.Base(dir))
	d := &Drive{dir: dir, platter: platterOf(dir), conditions: conditions, unsynced: map[id][]span{}, lost: map[id][]int64{}}
	return d, os.MkdirAll(string(d.platter), 0o700)
}

// file is an open file or folder of the data directory.
type file struct {
	id    id
	name  string // within the directory
	link  string // opens it again, whatever its name is by then
	isDir bool
}

func (d *Drive) find(fd int) (_ file, ours bool) {
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil {
		return file{}, false
	}
	kind := stat.Mode & syscall.S_IFMT
	if kind != syscall.S_IFREG && kind != syscall.S_IFDIR {
		return file{}, false
	}
	f := file{link: fmt.Sprintf("/proc/self/fd/%d", fd), isDir: kind == syscall.S_IFDIR}
	path, err := os.Readlink(f.link)
	must(err)
	if f.name, ours = strings.CutPrefix(path+"/", d.dir+"/"); ours {
		f.id, err = identify(f.link)
		must(err)
	}
	return f, ours
}

// meet returns the fault that a call meets, once the disk does not hang.
func (d *Drive) meet(f file) Fault {
	current := func() Fault {
		if d.conditions.SnapshotsOnly.Load() && !strings.HasPrefix(f.name, "snapshots/") {
			return Healthy
		}
		return Fault(d.conditions.Fault.Load())
	}
	fault := current()
	if fault != Healthy && d.conditions.Grace.Add(-1) >= 0 {
		return Healthy
	}
	if fault != Healthy {
		d.conditions.Struck.Add(1)
	}
	for ; fault == Hung; fault = current() {
		time.Sleep(5 * time.Millisecond)
	}
	return fault
}

// Write stands for write, with a negative offset, and for pwrite.
func (d *Drive) Write(fd int, p []byte, offset int64, write func([]byte) (int, error)) (int, error) {
	f, ours := d.find(fd)
	if !ours {
		return write(p)
	}
	var failure error
	switch d.meet(f) {
	case Failing:
		return 0, syscall.EIO
	case Full:
		p, failure = p[:len(p)/2], syscall.ENOSPC
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := write(p)
	if err != nil {
		return n, err
	}
	if offset < 0 {
		end, err := syscall.Seek(fd, 0, io.SeekCurrent)
		must(err)
		offset = end - int64(n)
	}
	d.markWritten(f.id, span{offset, int64(n)})
	if spans, known := d.unsynced[f.id]; known {
		d.unsynced[f.id] = append(spans, span{offset, int64(n)})
	}
	return n, failure
}

// Truncate stands for ftruncate.
func (d *Drive) Truncate(fd int, truncate func() error) error {
	if f, ours := d.find(fd); ours {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.unsynced, f.id)
	}
	return truncate()
}

// Sync stands for fsync and fdatasync. The real disk is spared them.
func (d *Drive) Sync(fd int, sync func() error) error {
	f, ours := d.find(fd)
	if !ours {
		return sync()
	}
	time.Sleep(syncTime + time.Duration(d.conditions.SyncDelay.Load()))
	fault := d.meet(f)
	d.mu.Lock()
	defer d.mu.Unlock()
	if fault == Failing || fault == FailingSyncs {
		if !f.isDir {
			d.loseUnsynced(f)
		}
		return syscall.EIO
	}
	if !f.isDir {
		must(d.syncFile(f))
	} else if err := d.platter.syncFolder(f.link, f.id); !errors.Is(err, os.ErrNotExist) {
		must(err)
	}
	return nil
}

func (d *Drive) syncFile(f file) error {
	spans, known := d.unsynced[f.id]
	if !known {
		spans = []span{{0, math.MaxInt64}}
	}
	d.unsynced[f.id] = nil
	cached, err := os.Open(f.link)
	if err != nil {
		return err
	}
	defer cached.Close()
	record, err := os.OpenFile(d.platter.record(f.id), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer record.Close()
	for _, s := range spans {
		if err := d.copySpan(f.id, cached, record, s); err != nil {
			return err
		}
	}
	size, err := cached.Seek(0, io.SeekEnd)
	return errors.Join(err, record.Truncate(size))
}

// must keeps a failure of the simulation from passing for a simulated one.
func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "the simulated disk is broken:", err)
		os.Exit(3)
	}
}
