package command

import (
	"io"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// WriteBackup writes the keys, scripts and functions to w, under a header whose
// counts it fills in. at is when the snapshot was taken.
func (s *Snapshot) WriteBackup(w io.Writer, header backup.Header, at *logical.Instant) error {
	libraries := s.libraries.All()
	header.Taken, header.Keys = at.Unix(at.Now), int64(s.keys.Len())
	header.Scripts, header.Libraries = int64(s.scripts.Len()), int64(len(libraries))
	return backup.Write(w, header, func(chunker *backup.Chunker) {
		chunker.Token(int64(s.locks.LastToken()))
		for source, loaded := range s.scripts.All() {
			chunker.Script(source, loaded)
		}
		for _, library := range libraries {
			chunker.Library(library.Source)
		}
		for item := range s.keys.All() {
			key := backup.Key{DB: item.DB, Name: item.Key}
			if item.Value.Deadline != logical.Never {
				key.Deadline = at.Unix(item.Value.Deadline)
			}
			chunker.Key(key)
			if describe(item.Value, at, chunker); chunker.Err() != nil {
				return
			}
		}
	})
}
