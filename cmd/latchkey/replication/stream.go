package replication

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// Command is a write, and the database that it is for.
type Command struct {
	DB   int
	Args []string
}

// Change is what the source did in one step: a command, or those of a transaction or a script.
// It has none if the source has only shown that it is alive.
type Change struct {
	Commands []Command
	Size
	End      Position
	Received time.Time
}

// Size is about what some commands add to a request.
type Size struct{ Args, Bytes int }

// Plus returns the sum.
func (s Size) Plus(other Size) Size { return Size{s.Args + other.Args, s.Bytes + other.Bytes} }

// Exceeds reports whether either count is above the limit's.
func (s Size) Exceeds(limit Size) bool { return s.Args > limit.Args || s.Bytes > limit.Bytes }

// Stream cuts a source's commands into changes.
type Stream struct {
	from   countingReader
	parser resp.Parser
	// at is after the last command, and start is the offset at which from began.
	at    Position
	start int64
}

// NewStream returns the Stream of what comes after a position.
func NewStream(from io.Reader, after Position) Stream {
	return Stream{from: countingReader{Reader: from}, at: after, start: after.Offset}
}

// Position returns how far the stream has been read.
func (s *Stream) Position() Position { return s.at }

// Next returns the next change. It holds no more than one request's worth.
func (s *Stream) Next() (change Change, err error) {
	for inTransaction := false; ; {
		began := s.at.Offset
		args, err := s.command()
		if err == nil {
			inTransaction, err = s.take(&change, args, inTransaction)
		}
		if err != nil {
			return Change{}, fmt.Errorf("at offset %d of its stream: %w", began, err)
		}
		if !inTransaction {
			change.End, change.Received = s.at, time.Now()
			return change, nil
		}
	}
}

func (s *Stream) take(change *Change, args []string, inTransaction bool) (goesOn bool, err error) {
	switch resp.Keyword(args[0]) {
	case "MULTI":
		if inTransaction {
			return false, fmt.Errorf("%w: MULTI is out of place", errDamaged)
		}
		return true, nil
	case "EXEC": // Redis 6 sends it alone after a transaction that only read pending entries
		return false, nil
	case "SELECT":
		db, err := strconv.ParseUint(args[len(args)-1], 10, 31)
		if err != nil || len(args) != 2 {
			return false, fmt.Errorf("%w: SELECT names no database", errDamaged)
		}
		s.at.DB = int(db)
	case "PING", "REPLCONF":
	default:
		const besideArgs = 2 // the database, and the count
		change.Commands = append(change.Commands, Command{s.at.DB, args})
		change.Size = change.Plus(Size{besideArgs + len(args), int(encodedBytes(args))})
		if change.Exceeds(Size{limits.RequestArgs, 2 * limits.RequestBytes}) { // the cluster has the last word
			return false, ErrTooLarge
		}
	}
	return inTransaction, nil
}

var errDamaged = errors.New("it is damaged")

func (s *Stream) command() (args []string, err error) {
	for {
		args, err = s.parser.Next(nil, resp.Bounds{ArgBytes: limits.StringBytes, RequestBytes: limits.RequestBytes})
		switch {
		case err != nil && strings.Contains(err.Error(), "the limit is"):
			return nil, fmt.Errorf("%w (%w)", ErrTooLarge, err)
		case err != nil:
			return nil, fmt.Errorf("%w (%w)", errDamaged, err)
		case len(args) > 0:
			// The parser also takes plain lines, and a source sends none.
			if s.at.Offset += encodedBytes(args); s.at.Offset != s.start+s.from.count-int64(s.parser.Buffered()) {
				return nil, fmt.Errorf("%w: no command begins there", errDamaged)
			}
			return args, nil
		}
		s.parser.Shrink()
		if err := s.parser.Fill(&s.from); err != nil {
			return nil, err
		}
	}
}

func encodedBytes(args []string) int64 {
	headerBytes := func(n int) int { return len("$\r\n") + len(strconv.Itoa(n)) }
	bytes := headerBytes(len(args))
	for _, arg := range args {
		bytes += headerBytes(len(arg)) + len(arg) + len("\r\n")
	}
	return int64(bytes)
}

type countingReader struct {
	io.Reader
	count int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.count += int64(n)
	return n, err
}
