package storage

import (
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const generationsFile = "generations.json"

// generationsRecord is the content of generationsFile.
type generationsRecord struct {
	Generations json.RawMessage `json:"generations"`
	Checksum    uint32          `json:"checksum"`
}

// Generations returns those on record. There are none before the cluster's level has them.
func (d *Dir) Generations() (g identity.Generations, _ error) {
	path := d.file(generationsFile)
	content, err := vfs.ReadFile(d.disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		return g, nil
	} else if err != nil {
		return g, err
	}
	var record generationsRecord
	if err := json.Unmarshal(content, &record); err != nil {
		return g, &DamageError{path, err}
	}
	if record.Checksum != wire.Checksum(0, record.Generations) {
		return g, &DamageError{path, wire.ErrChecksum}
	}
	return g, json.Unmarshal(record.Generations, &g)
}

// SaveGenerations replaces those on record, all or nothing.
func (d *Dir) SaveGenerations(g identity.Generations) error {
	encoded, _ := json.Marshal(g) // plain data
	content, _ := json.Marshal(generationsRecord{encoded, wire.Checksum(0, encoded)})
	return d.replace(generationsFile, content)
}
