package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// The permissions of the files that the tool writes.
const (
	private fs.FileMode = 0o600
	public  fs.FileMode = 0o644
)

// replaceable returns the path that a rename must aim at, to write a file.
func replaceable(name string) (string, error) {
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, err = os.Stat(filepath.Dir(name))
		return name, err
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file: name the file to write", name)
	}
	return filepath.EvalSymlinks(name)
}

// newFile is a file that is to be written.
type newFile struct {
	path  string
	mode  fs.FileMode
	write func(io.Writer) error
}

// writeAtomically gives some files of one folder their names only once all of them
// are on the disk.
func writeAtomically(files ...newFile) error {
	dir := filepath.Dir(files[0].path)
	partial := make([]string, len(files))
	for i, f := range files {
		file, err := os.CreateTemp(dir, ".latchkey-*.partial")
		if err != nil {
			return err
		}
		partial[i] = file.Name()
		defer os.Remove(partial[i]) // which fails once it has been renamed
		_ = file.Chmod(f.mode)      // it is private already, and some file systems have no modes
		if err = f.write(file); err == nil {
			err = file.Sync()
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	for i, f := range files {
		if err := os.Rename(partial[i], f.path); err != nil {
			return err
		}
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}

// scratchFile returns a private file with no name, which is gone once it is closed.
// If dir is "" it is in the system's folder for temporary files.
func scratchFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".latchkey-*.partial")
	if err == nil {
		err = os.Remove(file.Name())
	}
	return file, err
}
