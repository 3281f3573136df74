package disk

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// syncTime is how long a healthy sync takes, and so how long a power cut has in
// which to fall between a write and its sync.
const syncTime = 500 * time.Microsecond

// System is the real disk beneath a Drive. It is storage.Disk, which storage's own tests
// keep this package from importing.
type System interface {
	vfs.FS
	OpenBolt(path string, readOnly bool) (vfs.KeyValues, error)
	FirstSegmentBytes() int64
}

// Drive is a storage.Disk that passes each call on to the real one, unless a fault is in the way.
// Syncs are not passed on: they copy to the platter.
type Drive struct {
	System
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

// NewDrive returns the Drive of a data directory, which need not exist yet. It leaves other paths alone.
func NewDrive(system System, dir string, conditions *Conditions) (*Drive, error) {
	dir = filepath.Clean(dir)
	d := &Drive{System: system, dir: dir, platter: platterOf(dir), conditions: conditions, unsynced: map[id][]span{}, lost: map[id][]int64{}}
	return d, os.MkdirAll(string(d.platter), 0o700)
}

// locate returns the part of the data directory that a path belongs to.
func (d *Drive) locate(path string) (_ Files, isOurs bool) {
	within, isOurs := strings.CutPrefix(filepath.Clean(path)+"/", d.dir+"/")
	return filesAt(filepath.Clean(within)), isOurs
}

func (d *Drive) meet(files Files) Fault {
	return d.conditions.meet(func() Fault { return d.conditions.faultOf(files) })
}

// meetSync takes the time of a sync, and returns its error.
func (d *Drive) meetSync(files Files, path string) error {
	time.Sleep(syncTime + time.Duration(d.conditions.SyncDelay.Load()))
	return d.meet(files).syncError(path)
}

// SyncDir implements vfs.FS.
func (d *Drive) SyncDir(dir string) error {
	files, isOurs := d.locate(dir)
	if !isOurs {
		return d.System.SyncDir(dir)
	}
	folder, err := identify(dir)
	if err != nil {
		return err
	}
	if err := d.meetSync(files, dir); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.platter.syncFolder(dir, folder); !errors.Is(err, os.ErrNotExist) {
		must(err)
	}
	return nil
}

// OpenFile implements vfs.FS.
func (d *Drive) OpenFile(path string, flag int) (vfs.File, error) {
	opened, err := d.System.OpenFile(path, flag)
	files, isOurs := d.locate(path)
	if err != nil || !isOurs || flag == os.O_RDONLY {
		return opened, err
	}
	f := &driveFile{File: opened, drive: d, path: path, files: files}
	f.id, err = identify(path)
	must(err)
	if flag&os.O_TRUNC != 0 {
		f.forgetChanges()
	}
	return f, nil
}

// driveFile is a file of the data directory that is open for writing.
type driveFile struct {
	vfs.File
	drive *Drive
	id    id
	// path is the name that it was opened by.
	path  string
	files Files
}

func (f *driveFile) WriteAt(p []byte, offset int64) (int, error) {
	d := f.drive
	taken, failure := d.meet(f.files).accepts(f.path, p)
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := f.File.WriteAt(taken, offset)
	if n > 0 {
		d.markWritten(f.id, span{offset, int64(n)})
	}
	if spans, known := d.unsynced[f.id]; known {
		d.unsynced[f.id] = append(spans, span{offset, int64(n)})
	}
	if err != nil {
		return n, err
	}
	return n, failure
}

func (f *driveFile) Truncate(size int64) error {
	f.forgetChanges()
	return f.File.Truncate(size)
}

// forgetChanges makes the next sync copy all of the file.
func (f *driveFile) forgetChanges() {
	f.drive.mu.Lock()
	defer f.drive.mu.Unlock()
	delete(f.drive.unsynced, f.id)
}

func (f *driveFile) WriteBack() error { return nil }

func (f *driveFile) SyncData() error { return f.Sync() }

func (f *driveFile) Sync() error {
	d := f.drive
	failure := d.meetSync(f.files, f.path)
	d.mu.Lock()
	defer d.mu.Unlock()
	if failure != nil {
		d.loseUnsynced(f)
		return failure
	}
	must(d.copyToPlatter(f))
	return nil
}

func (d *Drive) copyToPlatter(f *driveFile) error {
	spans, known := d.unsynced[f.id]
	if f.files == Stable {
		spans = boltSpans(f.path)
	} else if !known {
		spans = []span{{0, math.MaxInt64}}
	}
	d.unsynced[f.id] = nil
	record, err := os.OpenFile(d.platter.record(f.id), os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer record.Close()
	size, err := f.Size()
	if err := errors.Join(err, record.Truncate(size)); err != nil {
		return err
	}
	for _, s := range spans {
		if err := d.copySpan(f, record, s); err != nil {
			return err
		}
	}
	return nil
}

// must keeps a failure of the simulation from passing for a simulated one.
func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "the simulated disk is broken:", err)
		os.Exit(3)
	}
}
