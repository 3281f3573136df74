package replication

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
	"github.com/latchkey-kv/latchkey/resp"
)

func encode(lines ...string) string {
	w := resp.NewWriter(resp.RESP2)
	for _, line := range lines {
		w.Bulks(strings.Fields(line))
	}
	return string(w.Bytes())
}

func TestAStreamIsCutIntoWholeChanges(t *testing.T) {
	first, second := encode("INCR a"), encode("MULTI", "SELECT 2", "DEL b", "SELECT 3", "DEL c", "EXEC")
	text := first + second + encode("EXEC", "MULTI", "DEL d")
	s := NewStream(iotest.OneByteReader(strings.NewReader(text)), Position{Offset: 100, DB: 7})
	for _, want := range []string{
		fmt.Sprint("[{7 [INCR a]}] ", 100+len(first)),
		fmt.Sprint("[{2 [DEL b]} {3 [DEL c]}] ", 100+len(first+second)),
		fmt.Sprint("[] ", 100+len(first+second+encode("EXEC"))),
	} {
		if c, err := s.Next(); err != nil || fmt.Sprint(c.Commands, " ", c.End.Offset) != want {
			t.Fatalf("got %v and %v, want %s", c, err, want)
		}
	}
	if c, err := s.Next(); !errors.Is(err, io.EOF) || len(c.Commands) > 0 {
		t.Errorf("half a transaction gave %v and %v", c, err)
	}
}

func TestADamagedStreamSaysWhere(t *testing.T) {
	for bad, want := range map[string]string{
		"FLUSHALL\r\n":             "it is damaged: no command begins there",
		"*1\r\n$3\r\nPING\r\n":     "it is damaged",
		encode("SELECT -1"):        "it is damaged: SELECT names no database",
		"*2\r\n$99999999999\r\nab": "a change is too large",
	} {
		s := NewStream(strings.NewReader(encode("PING")+bad), Position{})
		_, _ = s.Next()
		if _, err := s.Next(); !strings.HasPrefix(fmt.Sprint(err), "at offset 14 of its stream: "+want) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

type anyFile struct{}

func (anyFile) Key(rdb.Key, func(contents.Visitor) error) error { return nil }
func (anyFile) Library(string) error                            { return nil }

// readAll plays a source that answers PSYNC with a text and hangs up. It returns what was understood.
func readAll(t *testing.T, answer string) (commands []Command, err error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		requests := bufio.NewReader(far)
		for _, reply := range []string{"+OK\r\n", "-ERR Unrecognized REPLCONF option\r\n", answer} {
			_, _ = resp.ReadValue(requests)
			_, _ = io.WriteString(far, reply)
		}
	}()
	e := endpoint.Endpoint{Dialer: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
	link, err := Dial(t.Context(), e, time.Minute, Position{})
	if err != nil {
		return nil, err
	}
	defer link.Close()
	if err = link.AwaitCopy(); err == nil {
		err = link.ReadCopy(func(file *rdb.File, _ int64) error { return file.Read(anyFile{}) })
	}
	for err == nil {
		var c Change
		c, err = link.Next()
		commands = append(commands, c.Commands...)
	}
	return commands, err
}

var (
	mark       = strings.Repeat("a", idBytes)
	fullResync = "\n+FULLRESYNC " + mark + " 1000\r\n\n\n"
	smallFile  = "REDIS0004\xfa\x0erepl-stream-db\x015\x00\x01k\x01v\xff"
	onDisk     = fmt.Sprint(fullResync, "$", len(smallFile), "\r\n", smallFile)
	diskless   = fullResync + "$EOF:" + mark + "\r\n" + smallFile + mark
)

func TestALinkThatIsCutOffAnywhereIsBroken(t *testing.T) {
	for _, answer := range []string{onDisk + encode("DEL k"), diskless + encode("DEL k")} {
		for end := range len(answer) + 1 {
			commands, err := readAll(t, answer[:end])
			if !errors.Is(err, ErrBroken) || (end == len(answer)) != (fmt.Sprint(commands) == "[{5 [DEL k]}]") {
				t.Errorf("%q: %v and %v", answer[:end], commands, err)
			}
		}
	}
}

func TestWhatIsWrongWithALinkIsNamed(t *testing.T) {
	for answer, want := range map[string]string{
		"-NOPERM no\r\n":                             ErrForbidden.Error(),
		"HTTP/1.1 400\r\n":                           "does not answer as Redis does",
		"+CONTINUE " + mark + "\r\n":                 "does not answer as Redis does",
		diskless[:len(diskless)-1] + "b":             "its copy: at byte 33: it is damaged",
		fullResync + "$99\r\n" + smallFile:           "its copy: at byte 33: it is damaged",
		strings.Replace(onDisk, "\x01v", "\xc9v", 1): `in key "k" of database 0: it is damaged`,
	} {
		if _, err := readAll(t, answer); errors.Is(err, ErrBroken) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", answer, err)
		}
	}
}

func TestRewrite(t *testing.T) {
	for line, want := range map[string]string{
		"XADD s NOMKSTREAM MAXLEN = 5 LIMIT 9 1-1 LIMIT 2": "XADD s NOMKSTREAM MAXLEN = 5 1-1 LIMIT 2",
		"XADD s IDMP p * MAXLEN = 5 LIMIT 9 1-1 f v":       "XADD s IDMP p * FORCE MAXLEN = 5 1-1 f v",
		"XADD s ACKED IDMPAUTO p 1-1 f v":                  "XADD s ACKED IDMPAUTO p FORCE 1-1 f v",
		"XADD s IDMPAUTO p * f v":                          "",
		"XTRIM s LIMIT 9 MINID = 5":                        "XTRIM s MINID = 5",
		"PEXPIREAT k 5 GT":                                 "PEXPIREAT k 5",
		"SET k EX PXAT 5":                                  "SET k EX PXAT 5",
		"SET k v IFEQ px PXAT 5":                           "SET k v IFEQ px PXAT 5",
		"SET k v NX ex 10":                                 "PSETEX k 8000 v",
		"SETEX k 1 v":                                      "PSETEX k 1 v",
		"PEXPIRE k 2500":                                   "PEXPIRE k 500",
		"RESTORE k 3000 payload REPLACE":                   "RESTORE k 1000 payload REPLACE",
		"RESTORE k 3000 payload ABSTTL":                    "RESTORE k 3000 payload ABSTTL",
		"SCRIPT FLUSH":                                     "",
	} {
		if got, err := (Command{Args: strings.Fields(line)}).Rewrite(2 * time.Second); err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %q and %v", line, got, err)
		}
	}
}

func TestLagCountsOnlyReadingsOfItsOwnHistory(t *testing.T) {
	var lag Lag
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	lag.Reach(Position{History: "a", Offset: 10})
	for i, p := range []Position{{History: "a", Offset: 20}, {History: "a", Offset: 50}, {History: "b"}} {
		lag.Observe(Reading{p, at(int64(i)), at(int64(i))})
	}
	if lag.Reach(Position{History: "a", Offset: 30}); lag.AsOf() != at(0) || lag.Bytes() != 20 {
		t.Errorf("in step as of %v, with %d bytes to go", lag.AsOf(), lag.Bytes())
	}
	if lag.Reach(Position{History: "b", Offset: 99}); lag.AsOf() != at(0) {
		t.Errorf("in step as of %v", lag.AsOf())
	}
}

func FuzzStream(f *testing.F) {
	f.Add([]byte(encode("SELECT 1", "MULTI", "SET k v EX 5", "XADD s MAXLEN = 1 LIMIT 2 1-1 f v", "COPY a b DB 2", "EXEC", "PING")))
	f.Add([]byte(encode("XADD s IDMP p m 1-1 f v", "XADD s IDMPAUTO p * f v", "HPEXPIREAT h 5 FIELDS 1 f", "RESTORE k 5 v")))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := NewStream(bytes.NewReader(data), Position{})
		for change, err := s.Next(); err == nil; change, err = s.Next() {
			if end := change.End.Offset; end > int64(len(data)) || !bytes.HasSuffix(data[:end], []byte("\r\n")) {
				t.Fatalf("a change ends at %d", end)
			}
			for _, c := range change.Commands {
				args, _ := c.Rewrite(time.Second)
				if kept := slices.DeleteFunc(slices.Clone(args), isAny("FORCE")); len(kept) > len(c.Args) || len(c.Databases()) == 0 {
					t.Errorf("%q became %q", c.Args, args)
				}
			}
		}
	})
}
