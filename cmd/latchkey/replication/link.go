// Package replication is a replica's side of Redis's replication. A replica asks with PSYNC to go
// on from a position. The source either does so, or first sends a copy of its data as an RDB file.
// From then on it sends each write as a command, in a form that gives the same result anywhere.
package replication

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	// longestSilence is Redis's own repl-timeout. A source that is idle sends a PING every 10 s.
	longestSilence = time.Minute
	// reportInterval is short, since after a diskless copy a source sends nothing until a report.
	reportInterval = 200 * time.Millisecond
	// valkeyVersion is announced because Valkey writes an older format for a replica that gives
	// none, and that format cannot hold the deadlines of fields.
	valkeyVersion = "9.0.0"

	idBytes = 40
)

// The kinds of failure. Any other error means that the source does not keep to the protocol.
var (
	// ErrBroken means that a new link may do better.
	ErrBroken = errors.New("the link broke")
	// ErrForbidden means that the source takes no replica, or not from this user.
	ErrForbidden = errors.New("it does not allow replication")
	// ErrTooLarge means that a change does not fit in one request. A new copy would include it.
	ErrTooLarge = errors.New("a change is too large for one request")
)

// Position is a point in a source's history. The zero Position is in none.
type Position struct {
	// History is the source's replication ID.
	History string
	// Offset counts the bytes of commands so far.
	Offset int64
	// DB is the database that the commands have selected.
	DB int
}

// Link is one connection to a source. Acknowledge, Silence and Close may be called at any time.
type Link struct {
	// HasCopy means that AwaitCopy and ReadCopy must be called before Next.
	HasCopy bool
	Stream

	socket *socket
	in     *bufio.Reader
	close  context.CancelFunc

	copySize int64
	copyMark string

	// applied is -1 while a copy is being read.
	applied atomic.Int64
	report  chan struct{}
}

// Dial asks a source for all that comes after a position. The link lasts until ctx ends.
func Dial(ctx context.Context, e endpoint.Endpoint, timeout time.Duration, after Position) (*Link, error) {
	dialing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := e.Dial(dialing)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBroken, err)
	}
	l := &Link{socket: &socket{Conn: conn, patience: timeout}, report: make(chan struct{}, 1)}
	l.in = bufio.NewReader(l.socket)
	ctx, l.close = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := l.handshake(e, after); err != nil {
		l.Close()
		return nil, err
	}
	go l.keepReporting(ctx)
	return l, nil
}

// Close ends the link, and any read of it.
func (l *Link) Close() { l.close() }

func (l *Link) handshake(e endpoint.Endpoint, after Position) error {
	if err := l.logIn(e); err != nil {
		return err
	}
	if _, err := l.call("REPLCONF", "capa", "eof", "capa", "psync2"); err != nil {
		return forbidden("REPLCONF", err)
	}
	if _, err := l.call("REPLCONF", "version", valkeyVersion); errors.Is(err, ErrBroken) { // Redis refuses it
		return err
	}
	request := []string{"PSYNC", "?", "-1"}
	if after.History != "" {
		request = []string{"PSYNC", after.History, strconv.FormatInt(after.Offset+1, 10)}
	}
	l.socket.patience = max(l.socket.patience, longestSilence)
	reply, err := l.call(request...)
	if err != nil {
		return forbidden("PSYNC", err)
	}
	switch words := strings.Fields(reply); {
	case len(words) == 3 && words[0] == "+FULLRESYNC" && len(words[1]) == idBytes:
		offset, isNumber := resp.ParseInt(words[2])
		if !isNumber || offset < 0 {
			return unexpected(reply)
		}
		l.HasCopy, l.at = true, Position{History: words[1], Offset: offset}
		l.applied.Store(-1)
	case len(words) == 2 && words[0] == "+CONTINUE" && after.History != "":
		after.History = words[1] // a failover gives the same history a new ID
		l.Stream = NewStream(l.in, after)
		l.applied.Store(after.Offset)
	default:
		return unexpected(reply)
	}
	return nil
}

func (l *Link) logIn(e endpoint.Endpoint) (err error) {
	switch {
	case e.Username != "":
		_, err = l.call("AUTH", e.Username, e.Password)
	case e.Password != "":
		_, err = l.call("AUTH", e.Password)
	}
	return err
}

func forbidden(command string, err error) error {
	if errors.As(err, new(refusal)) && !errors.Is(err, ErrBroken) {
		return fmt.Errorf("%w: to %s it says %q", ErrForbidden, command, err.Error())
	}
	return err
}

func unexpected(reply string) error {
	return fmt.Errorf("it does not answer as Redis does, but with %.80q", reply)
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// Is counts the refusals that pass by themselves as a broken link.
func (r refusal) Is(target error) bool {
	code, _, _ := strings.Cut(string(r), " ")
	passes := code == "LOADING" || code == "NOMASTERLINK" || code == "MASTERDOWN" || code == "BUSY" || strings.HasPrefix(string(r), "ERR max number")
	return passes && target == ErrBroken
}

func (l *Link) call(args ...string) (reply string, err error) {
	if err := l.send(args...); err != nil {
		return "", fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return l.line()
}

func (l *Link) send(args ...string) error {
	request := resp.NewWriter(resp.RESP2)
	request.Bulks(args)
	_, err := l.socket.Write(request.Bytes())
	return err
}

// line passes over the empty lines that a source sends while it prepares a copy.
func (l *Link) line() (string, error) {
	for {
		line, err := l.in.ReadSlice('\n')
		switch line = bytes.TrimSpace(line); {
		case errors.Is(err, bufio.ErrBufferFull):
			return "", unexpected(string(line))
		case err != nil:
			return "", err
		case len(line) > 0 && line[0] == '-':
			return "", refusal(line[1:])
		case len(line) > 0:
			return string(line), nil
		}
	}
}

// AwaitCopy returns once the copy begins. One from the source's disk comes after its size.
// A diskless one has a random mark before it and after it.
func (l *Link) AwaitCopy() error {
	header, err := l.line()
	if err != nil {
		return fmt.Errorf("waiting for its copy: %w", err)
	}
	mark, isDiskless := strings.CutPrefix(header, "$EOF:")
	switch size, hasSize := resp.ParseInt(header[1:]); {
	case isDiskless && len(mark) == idBytes:
		l.copySize, l.copyMark = rdb.UnknownSize, mark
	case header[0] == '$' && hasSize && size >= 0:
		l.copySize = size
	default:
		return unexpected(header)
	}
	return nil
}

// ReadCopy hands over the copy, which read must read to its end.
func (l *Link) ReadCopy(read func(file *rdb.File, size int64) error) error {
	size, mark := l.copySize, l.copyMark
	file := rdb.NewFile(l.in, size)
	if err := read(file, size); err != nil {
		return fmt.Errorf("its copy: %w", err)
	}
	rest, after := file.Rest(), make([]byte, len(mark))
	if _, err := io.ReadFull(rest, after); err != nil {
		return fmt.Errorf("its copy: at byte %d: %w", file.Offset(), err)
	}
	if string(after) != mark || (mark == "" && file.Offset() != size) {
		return fmt.Errorf("its copy: at byte %d: it is damaged, as it does not end where the source has said", file.Offset())
	}
	l.at.DB = file.ReplicationDB
	l.Stream = NewStream(rest, l.at)
	return nil
}

// Acknowledge tells the source that all up to an offset is applied.
func (l *Link) Acknowledge(offset int64) {
	l.applied.Store(offset)
	select {
	case l.report <- struct{}{}:
	default:
	}
}

// keepReporting also keeps the source from dropping the link. A write that fails shows in the next read.
func (l *Link) keepReporting(ctx context.Context) {
	for ctx.Err() == nil {
		if offset := l.applied.Load(); offset < 0 {
			_, _ = io.WriteString(l.socket, "\n")
		} else {
			_ = l.send("REPLCONF", "ACK", strconv.FormatInt(offset, 10))
		}
		select {
		case <-ctx.Done():
		case <-l.report:
		case <-time.After(reportInterval):
		}
	}
}

// Silence returns how long a read has been waiting for the source.
func (l *Link) Silence() time.Duration {
	if since := l.socket.waitingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// socket fails a read that gets nothing for a time. Each of its errors is ErrBroken.
type socket struct {
	net.Conn
	patience     time.Duration
	waitingSince atomic.Pointer[time.Time]
}

func (s *socket) Read(p []byte) (int, error) {
	now := time.Now()
	s.waitingSince.Store(&now)
	defer s.waitingSince.Store(nil)
	_ = s.SetReadDeadline(now.Add(s.patience)) // it fails only if the read does
	n, err := s.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: the source hung up", ErrBroken)
	} else if err != nil {
		err = fmt.Errorf("%w: %w", ErrBroken, err)
	}
	return n, err
}
