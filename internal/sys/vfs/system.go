package vfs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// System is the operating system's FS. What it creates is for its owner alone.
type System struct{}

type systemFile struct{ *os.File }

// OpenFile implements FS.
func (System) OpenFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, 0o600)
	if err != nil {
		return nil, err
	}
	return systemFile{file}, nil
}

// Size implements FS.
func (System) Size(path string) (int64, error) { return sizeOf(os.Stat(path)) }

// List implements FS.
func (System) List(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// MkdirAll implements FS.
func (System) MkdirAll(dir string) error { return os.MkdirAll(dir, 0o700) }

// Rename implements FS.
func (System) Rename(from, to string) error { return os.Rename(from, to) }

// RemoveAll implements FS.
func (System) RemoveAll(path string) error { return os.RemoveAll(path) }

// SyncDir implements FS.
func (System) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Lock implements FS.
func (System) Lock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Space implements FS.
func (System) Space(path string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Space{}, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	if stat.Blocks == 0 {
		return Space{}, fmt.Errorf("the file system of %s does not report its size", path)
	}
	return Space{FreeBytes: int64(stat.Bavail) * blockBytes(&stat), TotalBytes: int64(stat.Blocks) * blockBytes(&stat)}, nil
}

func (f systemFile) Size() (int64, error) { return sizeOf(f.Stat()) }

func (f systemFile) IsUnlinked() bool {
	info, err := f.Stat()
	return err == nil && info.Sys().(*syscall.Stat_t).Nlink == 0
}

func sizeOf(info os.FileInfo, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
