package rdb

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// A file is "REDIS" or "VALKEY" and a version, in nine bytes, and then records. Each begins
// with the type of a value, which its key and the value follow, or with one of these. The
// checksum of all before it comes after the last, from version 5 on.
const (
	recordSlotSizes      = 244
	recordLibrary        = TypeLibrary
	recordModuleData     = 247
	recordIdleTime       = 248 // of the next key
	recordFrequency      = 249 // of the next key
	recordProperty       = 250
	recordTableSizes     = 251
	recordDeadlineMillis = 252 // of the next key
	recordDeadlineSecs   = 253
	recordDatabase       = 254
	recordEnd            = 255

	headerBytes          = 9
	firstChecksumVersion = 5
)

// UnknownSize is the size of a file that arrives as a stream.
const UnknownSize = math.MaxInt64

// ErrNotAFile is the error for input that does not begin as an RDB file does.
var ErrNotAFile = errors.New("it is not an RDB file")

var errDamaged = errors.New("it is damaged")

// FileError says where a file could not be read on.
type FileError struct {
	Offset int64
	// Key is nil between keys.
	Key   *Key
	Cause error
}

func (e *FileError) Error() string {
	if e.Key == nil {
		return fmt.Sprintf("at byte %d: %v", e.Offset, e.Cause)
	}
	return fmt.Sprintf("at byte %d, in key %.128q of database %d: %v", e.Offset, e.Key.Name, e.Key.DB, e.Cause)
}

func (e *FileError) Unwrap() error { return e.Cause }

// Key is what a file says ahead of a value.
type Key struct {
	DB   int
	Name string
	// Deadline is 0 if there is none.
	Deadline logical.Unix
}

// FileVisitor is shown what a file holds. An error from it ends the reading.
type FileVisitor interface {
	// Key may call read once. If that returns an Unsupported, it has shown nothing of the value,
	// and the file can be read on. Any other error from it is a *FileError.
	Key(key Key, read func(contents.Visitor) error) error
	Library(source string) error
}

// File reads an RDB file from a stream. It holds one element of a value at a time, beside
// the pending entries of one group of a stream.
type File struct {
	// ReplicationDB is the database in which the commands that follow a replica's copy begin.
	ReplicationDB int

	r       Reader
	version uint16
	key     *Key
}

// NewFile returns a File of a size, which may be UnknownSize.
func NewFile(from io.Reader, size int64) *File {
	return &File{r: Reader{account: &account{budget: math.MaxInt64}, input: &input{from: from, size: size}}}
}

// Offset returns how much of the file has been understood.
func (f *File) Offset() int64 { return f.r.offset() }

// Unpacked returns about how much memory all that has been read would take.
func (f *File) Unpacked() int64 { return math.MaxInt64 - f.r.budget }

// Rest returns the stream from Offset on.
func (f *File) Rest() io.Reader { return io.MultiReader(strings.NewReader(f.r.rest), f.r.input.from) }

// Read reads to the end of the file. The checksum comes last, so what the visitor has seen
// means nothing after an error. That is the visitor's own, or a *FileError.
func (f *File) Read(v FileVisitor) (err error) {
	r, next := &f.r, Key{}
	for f.header(); r.err == nil && err == nil; {
		switch kind := r.Byte(); kind {
		case recordEnd:
			f.checksum()
			return f.failure()
		case recordDatabase:
			next.DB = int(min(r.length(), math.MaxInt32))
		case recordDeadlineMillis:
			next.Deadline = max(r.time(), 1)
		case recordDeadlineSecs:
			next.Deadline = max(logical.Unix(int32(r.littleEndian(4)))*1000, 1)
		case recordProperty:
			if name, value := r.blob(), r.blob(); name == "repl-stream-db" {
				db, _ := strconv.Atoi(value)
				f.ReplicationDB = max(db, 0)
			}
		case recordLibrary:
			if source := r.blob(); r.err == nil {
				err = v.Library(source)
			}
		default:
			if !r.skipHint(kind) {
				err = f.readKey(kind, next, v)
				next.Deadline = 0
			}
		}
	}
	return cmp.Or(f.failure(), err)
}

func (f *File) header() {
	header := f.r.take(headerBytes)
	digits, isRedis := strings.CutPrefix(header, "REDIS")
	if !isRedis {
		digits = strings.TrimPrefix(header, "VALKEY")
	}
	version, err := strconv.ParseUint(digits, 10, 16)
	if f.version = uint16(version); err != nil || digits == header {
		f.r.fail(ErrNotAFile)
	}
}

func (f *File) checksum() {
	if f.version < firstChecksumVersion {
		return
	}
	f.r.settle()
	want := f.r.input.sum
	if got := f.r.littleEndian(checksumBytes); got != want && got != 0 { // 0 is for rdbchecksum no
		f.r.fail(fmt.Errorf("%w somewhere before here, as its checksum is wrong", errDamaged))
	}
}

func (f *File) readKey(kind byte, key Key, v FileVisitor) error {
	if err := checkType(kind, f.version); err != nil && !errors.As(err, new(Unsupported)) {
		f.r.fail(fmt.Errorf("%w, or is from a newer server: %w", errDamaged, UnknownType{kind, f.version}))
	}
	if key.Name = f.r.Text(); f.r.err != nil {
		return nil
	}
	f.key = &key
	isRead := false
	err := v.Key(key, func(parts contents.Visitor) error {
		isRead = true
		refusal := f.value(kind, parts)
		return cmp.Or(f.failure(), refusal)
	})
	if !isRead && err == nil {
		_ = f.value(kind, contents.Discard) // the visitor does not want it, even if it could be taken
	}
	if f.r.err == nil {
		f.key = nil
	}
	return err
}

// value returns an Unsupported for a value that it has passed over.
func (f *File) value(kind byte, v contents.Visitor) error {
	r := &f.r
	switch kind {
	case typeModule:
		return Unsupported("the types of modules, such as " + r.skipModuleData())
	case typeArray:
		r.skipArray()
		return checkType(kind, f.version)
	case typeString:
		text, fits := r.textWithin(limits.StringBytes)
		if !fits {
			return ErrLongString
		}
		v.Text(text)
	default:
		r.typedValue(kind, f.version, v)
	}
	return nil
}

func (f *File) failure() error {
	cause := f.r.err
	switch {
	case cause == nil:
		return nil
	case errors.Is(cause, ErrMalformed):
		cause = errDamaged
	case errors.As(cause, new(Unsupported)):
		cause = errors.New(cause.Error()) // the file cannot be read on
	}
	return &FileError{f.Offset(), f.key, cause}
}
