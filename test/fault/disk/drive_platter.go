package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// platter is the folder that holds a record of each synced file and folder.
type platter string

func platterOf(dir string) platter { return platter(dir + ".platter") }

// id names a file or a folder for life, through renames, and is never used again.
type id string

// entry is a name in a folder.
type entry struct {
	Name  string
	ID    id
	IsDir bool
}

func (p platter) record(of id) string { return filepath.Join(string(p), string(of)) }

// read returns a record, which is empty for what has never been synced.
func (p platter) read(of id) ([]byte, error) {
	content, err := os.ReadFile(p.record(of))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// syncedList returns a folder's names as of its last sync.
func (p platter) syncedList(folder id) (entries []entry, _ error) {
	content, err := p.read(folder)
	if len(content) == 0 {
		return nil, err
	}
	return entries, json.Unmarshal(content, &entries)
}

// syncFolder records a folder's names, all or nothing.
func (p platter) syncFolder(path string, folder id) error {
	entries, err := list(path)
	if err != nil {
		return err
	}
	content, _ := json.Marshal(entries) // plain data
	return p.replace(folder, content)
}

// replace writes a record, all or nothing.
func (p platter) replace(of id, content []byte) error {
	if err := os.WriteFile(p.record(of)+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(p.record(of)+".new", p.record(of))
}

// list returns a folder's names as they are now.
func list(path string) (entries []entry, _ error) {
	found, err := os.ReadDir(path)
	for _, item := range found {
		switch id, err := identify(filepath.Join(path, item.Name())); {
		case err == nil:
			entries = append(entries, entry{item.Name(), id, item.IsDir()})
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		}
	}
	return entries, err
}

// SyncAll makes all of a directory safe, as if it had long been there. Its node
// must be down.
func SyncAll(dir string) error {
	p := platterOf(dir)
	if err := errors.Join(os.RemoveAll(string(p)), os.Mkdir(string(p), 0o700)); err != nil {
		return err
	}
	return filepath.WalkDir(dir, func(path string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		id, err := identify(path)
		if err != nil {
			return err
		}
		if item.IsDir() {
			return p.syncFolder(path, id)
		}
		content, err := os.ReadFile(path)
		return errors.Join(err, writeSparse(p.record(id), content))
	})
}

// writeSparse leaves a hole for the zeros at the end, which are most of bolt's file.
func writeSparse(path string, content []byte) error {
	var blank [4096]byte
	data := content
	for bytes.HasSuffix(data, blank[:]) {
		data = data[:len(data)-len(blank)]
	}
	return errors.Join(os.WriteFile(path, data, 0o600), os.Truncate(path, int64(len(content))))
}

// Wipe erases a directory for good. Its node must be down.
func Wipe(dir string) error {
	return errors.Join(os.RemoveAll(dir), os.RemoveAll(string(platterOf(dir))))
}
