package disk

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// LosePower leaves of a directory what a disk might after a power cut. Its node
// must be dead. Half of the time all that was not synced is dropped. Otherwise it
// is torn: each sector and each file's length is old or new by chance, and so is
// each folder's list of names. Bolt's file is old or new as a whole.
func LosePower(dir string, random *rand.Rand) error {
	root, err := identify(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	o := outage{platter: platterOf(dir), luck: drawLuck(random), cached: map[id]string{}}
	err = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, walkErr error) error {
		id, err := identify(path)
		o.cached[id] = path
		return errors.Join(walkErr, err)
	})
	if err != nil {
		return err
	}
	left := dir + ".left"
	if err := o.rebuildFolder(root, left); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(dir), os.Rename(left, dir), SyncAll(dir))
}

type outage struct {
	luck
	platter platter
	cached  map[id]string // the path of all that has not been deleted
}

func (o outage) rebuildFolder(folder id, target string) error {
	entries, err := o.platter.syncedList(folder)
	if path, exists := o.cached[folder]; exists && o.survives() {
		entries, err = list(path)
	}
	err = errors.Join(err, os.Mkdir(target, 0o700))
	for _, e := range entries {
		rebuild := o.rebuildFile
		if e.IsDir {
			rebuild = o.rebuildFolder
		}
		err = errors.Join(err, rebuild(e.ID, filepath.Join(target, e.Name)))
	}
	return err
}

func (o outage) rebuildFile(file id, target string) error {
	content, err := o.platter.read(file)
	if path, exists := o.cached[file]; exists && err == nil {
		var cached []byte
		cached, err = os.ReadFile(path)
		if filepath.Base(path) != Stable.String() {
			content = o.tear(content, cached)
		} else if o.survives() {
			content = cached
		}
	}
	return errors.Join(err, writeSparse(target, content))
}

func (o outage) tear(synced, cached []byte) []byte {
	size := int(o.size(int64(len(synced)), int64(len(cached))))
	left := make([]byte, size)
	copy(left, synced)
	for at := 0; at < min(size, len(cached)); at += sectorBytes {
		if o.survives() {
			copy(left[at:], cached[at:min(at+sectorBytes, len(cached))])
		}
	}
	return left
}
