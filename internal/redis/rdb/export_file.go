package rdb

import (
	"encoding/binary"
	"fmt"
	"io"
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// FileWriter writes an RDB file, in small pieces.
type FileWriter struct {
	out    sealer
	db     int
	buffer []byte
}

// NewFileWriter begins a file of data that was taken at a time. The version must be
// no older than that of anything in it.
func NewFileWriter(w io.Writer, version Version, taken logical.Unix) *FileWriter {
	f := &FileWriter{out: sealer{w: w}, db: -1}
	b := fmt.Appendf(nil, "REDIS%04d", version)
	if version >= firstValkeyVersion {
		b = fmt.Appendf(nil, "VALKEY%03d", version)
	}
	f.out.put(AppendText(AppendText(append(b, recordProperty), "ctime"), strconv.FormatInt(int64(taken)/1000, 10)))
	return f
}

// Library writes a library of functions.
func (f *FileWriter) Library(source string) error {
	f.out.put(AppendText([]byte{TypeLibrary}, source))
	return f.out.err
}

// Key writes a key. Its deadline is 0 if it has none.
func (f *FileWriter) Key(db int, name string, deadline logical.Unix, value Value) error {
	b := f.buffer[:0]
	if db != f.db {
		b, f.db = appendLength(append(b, recordDatabase), uint64(db)), db
	}
	if deadline != 0 {
		b = binary.LittleEndian.AppendUint64(append(b, recordDeadlineMillis), uint64(deadline))
	}
	f.buffer = AppendText(append(b, value.kind), name)
	f.out.put(f.buffer)
	return value.writeBody(&f.out)
}

// Close ends the file.
func (f *FileWriter) Close() error {
	f.out.put([]byte{recordEnd})
	return f.out.seal()
}
