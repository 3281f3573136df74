package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc64"
	"io/fs"
	"path/filepath"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// A snapshot is a folder with two files, named by the term and the index of its last entry
// and by the Unix time in milliseconds. This is the layout of raft.FileSnapshotStore, with
// which earlier releases read and write it.
const (
	snapshotName = "%d-%d-%d"
	contentFile  = "state.bin"
	metaFile     = "meta.json"
	// partialSuffix ends the folder's name until all of the snapshot is synced.
	partialSuffix = ".tmp"
	// metaVersion is Raft's version of the fields of metaFile.
	metaVersion = 1
)

// snapshotMeta is the content of metaFile.
type snapshotMeta struct {
	raft.SnapshotMeta
	// CRC is the checksum of contentFile.
	CRC []byte
}

func newChecksum() hash.Hash { return crc64.New(crc64.MakeTable(crc64.ECMA)) }

func readMeta(from vfs.FS, folder string) (meta snapshotMeta, _ error) {
	content, err := vfs.ReadFile(from, filepath.Join(folder, metaFile))
	if err == nil {
		err = json.Unmarshal(content, &meta)
	}
	return meta, err
}

func writeMeta(to vfs.FS, folder string, meta snapshotMeta) error {
	content, _ := json.Marshal(meta) // plain data
	return vfs.WriteFile(to, filepath.Join(folder, metaFile), append(content, '\n'))
}

// legacyPeers lists the voters in the form that Raft had before configurations.
func legacyPeers(members raft.Configuration, transport raft.Transport) (encoded []byte) {
	var voters [][]byte
	for _, member := range members.Servers {
		if member.Suffrage == raft.Voter {
			voters = append(voters, transport.EncodePeer(member.ID, member.Address))
		}
	}
	codec.NewEncoderBytes(&encoded, new(codec.MsgpackHandle)).MustEncode(voters)
	return encoded
}

// snapshotFolder is a snapshot's folder, with what its name says.
type snapshotFolder struct {
	path   string
	last   Position
	millis int64
}

// listSnapshots leaves out whatever is not named as a snapshot.
func listSnapshots(in vfs.FS, dir string) (folders []snapshotFolder, _ error) {
	names, err := in.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if f, ok := parseFolder(filepath.Join(dir, name)); ok {
			folders = append(folders, f)
		}
	}
	return folders, err
}

func parseFolder(path string) (_ snapshotFolder, isSnapshot bool) {
	f := snapshotFolder{path: path}
	_, err := fmt.Sscanf(filepath.Base(path), snapshotName, &f.last.Term, &f.last.Index, &f.millis)
	return f, err == nil
}

func (f snapshotFolder) isPartial() bool { return filepath.Ext(f.path) == partialSuffix }

// isDescribedBy is false for a partial snapshot, whose name is not yet its ID.
func (f snapshotFolder) isDescribedBy(meta snapshotMeta) bool {
	return meta.Version == metaVersion && meta.ID == filepath.Base(f.path) && f.last == Position{meta.Term, meta.Index}
}
