// Package vfs is the file system as a node's storage sees it. [System] is the real one,
// and tests hand in others that are slow, fail, or lose power.
//
// The rules are POSIX's: a file's bytes are durable once the file is synced, and a name
// once its directory is. Errors are those of package os, with the same Op and errno.
package vfs

import (
	"errors"
	"io"
	"os"
)

// FS is a file system. It is safe for concurrent use, and so are its files.
type FS interface {
	// OpenFile takes os.O_RDONLY or os.O_RDWR, with os.O_CREATE and os.O_TRUNC if need be.
	OpenFile(path string, flag int) (File, error)
	// Size returns the size of a file. For a directory it only shows that there is one.
	Size(path string) (int64, error)
	// List returns the names in a directory, in order.
	List(dir string) ([]string, error)
	MkdirAll(dir string) error
	// Rename gives a file or a directory another name in the same directory.
	Rename(from, to string) error
	RemoveAll(path string) error
	// SyncDir makes the names in a directory durable.
	SyncDir(dir string) error
	// Lock creates a file if need be, and locks it until it is closed or the process ends.
	// If the file is locked already, the error is syscall.EWOULDBLOCK.
	Lock(path string) (io.Closer, error)
	// Space measures the file system that holds a path.
	Space(path string) (Space, error)
}

// File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes the file durable.
	Sync() error
	// SyncData is Sync without the file's times, which would cost a write to the journal.
	SyncData() error
	// WriteBack sends what has been written to the disk, which does not make it durable.
	WriteBack() error
	// IsUnlinked reports whether the file is known to have no name left.
	IsUnlinked() bool
}

// KeyValues is a file of keys and values, such as a bolt database.
type KeyValues interface {
	// Get returns raftboltdb.ErrKeyNotFound for a key that has never been set.
	Get(key []byte) ([]byte, error)
	// Set is one atomic write, which is durable when it returns.
	Set(key, value []byte) error
	io.Closer
}

// Space is the size of a file system, and how much of it an ordinary user may still fill.
type Space struct{ FreeBytes, TotalBytes int64 }

// Exists reports whether a file or a directory is known to be there.
func Exists(fs FS, path string) bool {
	_, err := fs.Size(path)
	return err == nil
}

// ReadFile returns the content of a file.
func ReadFile(fs FS, path string) ([]byte, error) {
	file, err := fs.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, 0, size))
}

// WriteFile creates or overwrites a file, and syncs it. It does not sync the file's name.
func WriteFile(fs FS, path string, content []byte) error {
	file, err := fs.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(content, 0)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
