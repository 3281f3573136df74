package vfs

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestWriteFileReplacesALongerFileAndKeepsItPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := errors.Join(WriteFile(System{}, path, []byte("longer")), WriteFile(System{}, path, []byte("new"))); err != nil {
		t.Fatal(err)
	}
	if content, err := ReadFile(System{}, path); err != nil || string(content) != "new" {
		t.Errorf("the file has %q: %v", content, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v: %v", info, err)
	}
}

func TestALockIsHeldUntilItIsClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	for range 2 {
		held, err := System{}.Lock(path)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := (System{}).Lock(path); !errors.Is(err, syscall.EWOULDBLOCK) {
			t.Errorf("a second lock gives %v", err)
		}
		held.Close()
	}
}
