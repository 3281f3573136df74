package disk

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// sectorBytes is the most that a disk writes all or nothing.
const sectorBytes = 512

// LosePower leaves of a directory what a disk might after a power cut. Its node
// must be dead. Half of the time all that was not synced is dropped. Otherwise it
// is torn: each sector and each file's length is old or new by chance, and so is
// each folder's list of names.
func LosePower(dir string, random *rand.Rand) error {
	root, err := identify(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	o := outage{platter: platterOf(dir), random: random, tears: random.IntN(2) == 0, cached: map[id]string{}}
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
	platter platter
	random  *rand.Rand
	tears   bool
	cached  map[id]string // the path of all that has not been deleted
}

// survives decides the fate of one change that was not synced.
func (o outage) survives() bool { return o.tears && o.random.IntN(2) == 0 }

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
		content = o.tear(content, cached)
	}
	return errors.Join(err, os.WriteFile(target, content, 0o600))
}

func (o outage) tear(synced, cached []byte) []byte {
	size := len(synced)
	if o.survives() {
		size = len(cached)
		if grown := len(cached) - len(synced); grown > 0 && o.survives() {
			size -= o.random.IntN(grown)
		}
	}
	left := make([]byte, size)
	copy(left, synced)
	for at := 0; at < min(size, len(cached)); at += sectorBytes {
		if o.survives() {
			copy(left[at:], cached[at:min(at+sectorBytes, len(cached))])
		}
	}
	return left
}
