package wal

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/latchkey-kv/latchkey/cluster/storage/trickle"
)

// folder is what the log needs of a file system. Tests have one that loses power.
type folder interface {
	path(name string) string
	// list returns the names in order.
	list() ([]string, error)
	// open creates the file if it is not there.
	open(name string) (_ file, size int64, _ error)
	remove(name string) error
	sync() error
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	syncData() error
	// discard is Close for a file whose removal is synced. It does not wait.
	discard()
}

type systemFolder string

type systemFile struct{ *os.File }

func (f systemFile) discard() { go trickle.Discard(f.File) }

func (f systemFolder) path(name string) string { return filepath.Join(string(f), name) }

func (f systemFolder) list() (names []string, _ error) {
	entries, err := os.ReadDir(string(f))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (f systemFolder) open(name string) (file, int64, error) {
	opened, err := os.OpenFile(f.path(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, 0, err
	}
	size, err := opened.Seek(0, io.SeekEnd)
	return systemFile{opened}, size, err
}

func (f systemFolder) remove(name string) error { return os.Remove(f.path(name)) }

func (f systemFolder) sync() error {
	opened, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}
