package trickle

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

func TestDiscardCutsDownOnlyAFileWithNoName(t *testing.T) {
	const size = 3*discardBytes + 1
	for linked, want := range map[bool]int64{false: 1, true: size} {
		path := filepath.Join(t.TempDir(), "old")
		file, err := vfs.System{}.OpenFile(path, os.O_CREATE|os.O_RDWR)
		watcher, watchErr := os.Open(path)
		err = errors.Join(err, watchErr, file.Truncate(size))
		if linked {
			err = errors.Join(err, os.Link(path, path+".kept"))
		}
		if err = errors.Join(err, os.Remove(path)); err != nil {
			t.Fatal(err)
		}
		var d Discarder
		d.Discard(file)
		d.running.Wait()
		if info, err := watcher.Stat(); err != nil || info.Size() != want {
			t.Errorf("linked %v: left %v, %v, and want %d bytes", linked, info, err, want)
		}
		if err := file.Close(); !errors.Is(err, os.ErrClosed) {
			t.Errorf("linked %v: the file was left open", linked)
		}
		watcher.Close()
	}
}
