package disk

import (
	"errors"
	"os"

	"github.com/hashicorp/raft"
	"golang.org/x/sys/unix"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// Bolt commits a transaction in two steps. It writes and syncs new pages, which nothing names
// yet. Then it writes and syncs one of the two meta pages that begin its file.

func boltMetaBytes() int64 { return 2 * int64(os.Getpagesize()) }

// boltSpans returns what a sync copies of bolt's file. The meta pages come last, so that the
// record is a sound database if the process dies in between. The hole at the end is left out.
func boltSpans(path string) []span {
	file, err := os.Open(path)
	must(err)
	defer file.Close()
	meta := boltMetaBytes()
	end := meta
	for {
		data, err := file.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return []span{{meta, end - meta}, {0, meta}}
		}
		must(err)
		end, err = file.Seek(data, unix.SEEK_HOLE)
		must(err)
	}
}

// boltStore is what the real disk returns for raft.db.
type boltStore interface {
	vfs.KeyValues
	raft.LogStore
}

// driveBolt has each of bolt's transactions meet the faults.
type driveBolt struct {
	boltStore
	file *driveFile
}

// OpenBolt implements storage.Disk.
func (d *Drive) OpenBolt(path string, readOnly bool) (vfs.KeyValues, error) {
	opened, err := d.System.OpenBolt(path, readOnly)
	if _, isOurs := d.locate(path); err != nil || !isOurs || readOnly {
		return opened, err
	}
	file, err := d.OpenFile(path, os.O_RDWR)
	must(err)
	b := driveBolt{opened.(boltStore), file.(*driveFile)}
	if err := file.Sync(); err != nil { // opening is a transaction too
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b driveBolt) transact(commit func() error) error {
	f := b.file
	if _, err := f.drive.meet(f.files).accepts(f.path, nil); err != nil {
		return err
	}
	if err := f.drive.meetSync(f.files, f.path); err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	return f.Sync()
}

func (b driveBolt) Set(key, value []byte) error {
	return b.transact(func() error { return b.boltStore.Set(key, value) })
}

func (b driveBolt) StoreLog(entry *raft.Log) error { return b.StoreLogs([]*raft.Log{entry}) }

func (b driveBolt) StoreLogs(entries []*raft.Log) error {
	return b.transact(func() error { return b.boltStore.StoreLogs(entries) })
}

func (b driveBolt) DeleteRange(from, to uint64) error {
	return b.transact(func() error { return b.boltStore.DeleteRange(from, to) })
}

func (b driveBolt) Close() error { return errors.Join(b.boltStore.Close(), b.file.Close()) }
