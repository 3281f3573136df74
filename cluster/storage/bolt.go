package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const (
	// mapBytes is the address space that bolt maps from the start. Each time that it
	// has to map more, appends wait for all reads to end.
	mapBytes = 1 << 30
	// deleteChunk is how many old entries one transaction deletes. Appends wait for
	// each transaction, and get their turn between two.
	deleteChunk = 512
	// metaBytes covers the two meta pages that begin the file, at the largest size of page.
	metaBytes = 2 * 64 << 10
)

// OpenBolt implements Disk.
func (d SystemDisk) OpenBolt(path string, readOnly bool) (store vfs.KeyValues, _ error) {
	if vfs.Exists(d, path) {
		if err := catchPanics(func() error { return walkPages(path) }); err != nil {
			return nil, err
		}
	}
	err := catchPanics(func() (err error) {
		store, err = raftboltdb.New(raftboltdb.Options{
			Path: path,
			BoltOptions: &bbolt.Options{
				ReadOnly:        readOnly,
				NoFreelistSync:  true,
				FreelistType:    bbolt.FreelistMapType,
				InitialMmapSize: mapBytes,
			},
			MsgpackUseNewTimeFormat: true,
		})
		return err
	})
	return store, err
}

// walkPages reads every page on this goroutine, where the panic from a damaged one can be caught.
// When bolt is opened for writing, it looks for its free pages on a goroutine of its own.
func walkPages(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(_, _ []byte) error { return nil })
		})
	})
}

// rewriteMeta makes bolt's last transaction durable. After a failed sync, Linux goes on
// showing pages that it has not written and never will, unless they are written again.
// Bolt syncs a transaction's other pages before it writes the meta page that names them.
func rewriteMeta(fs vfs.FS, path string) error {
	file, err := fs.OpenFile(path, os.O_RDWR)
	if err != nil {
		return err
	}
	meta, err := io.ReadAll(io.NewSectionReader(file, 0, metaBytes))
	if err == nil {
		_, err = file.WriteAt(meta, 0)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// openError reports a failure to open a store as damage, unless the system has refused a call.
// A missing file is damage too.
func openError(path string, err error) error {
	if err == nil || errors.As(err, new(syscall.Errno)) && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return damaged(path, err)
}

// sealedLog adds a checksum to each entry, since bolt has no checksums of its own.
type sealedLog struct{ raft.LogStore }

func (l sealedLog) GetLog(index uint64, entry *raft.Log) error {
	*entry = raft.Log{} // the decoder would write into the slices of the old one
	err := l.LogStore.GetLog(index, entry)
	if err == nil && (entry.Index != index || !bytes.Equal(entry.Extensions, seal(entry))) {
		err = fmt.Errorf("entry %d: %w", index, wire.ErrChecksum)
	}
	entry.Extensions = nil
	return err
}

func (l sealedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l sealedLog) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, e := range entries {
		sealed[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: seal(e)}
	}
	return l.LogStore.StoreLogs(sealed)
}

// seal returns the checksum that is stored as an entry's Extensions.
func seal(entry *raft.Log) []byte {
	header := make([]byte, 0, 17)
	header = binary.LittleEndian.AppendUint64(header, entry.Index)
	header = binary.LittleEndian.AppendUint64(header, entry.Term)
	header = append(header, byte(entry.Type))
	return binary.LittleEndian.AppendUint32(header[:0], wire.Checksum(wire.Checksum(0, header), entry.Data))
}
