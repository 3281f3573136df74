package rdb

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// sampleFile was saved by Redis 8.8, with a small and a large form of each type.
func sampleFile(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/redis-8.8.rdb")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// listing is a FileVisitor that keeps each string, and the reason for each value that is refused.
type listing map[Key]string

type textKeeper struct {
	contents.Visitor
	text string
}

func (k *textKeeper) Text(text string) { k.text = text }

func (l listing) Key(key Key, read func(contents.Visitor) error) error {
	keeper := textKeeper{Visitor: contents.Discard}
	if err := read(&keeper); err != nil {
		keeper.text = err.Error()
	}
	l[key] = keeper.text
	return nil
}

func (l listing) Library(source string) error {
	l[Key{DB: -1, Name: source}] = ""
	return nil
}

// unread is a FileVisitor that wants no value.
type unread struct{}

func (unread) Key(Key, func(contents.Visitor) error) error { return nil }
func (unread) Library(string) error                        { return nil }

func TestAFileIsReadHoweverItArrives(t *testing.T) {
	const after = "what follows"
	data := sampleFile(t)
	for name, arrive := range map[string]func(io.Reader) io.Reader{"at once": iotest.DataErrReader, "byte by byte": iotest.OneByteReader} {
		found, file := listing{}, NewFile(arrive(strings.NewReader(string(data)+after)), UnknownSize)
		if err := file.Read(found); err != nil || len(found) != 16 {
			t.Fatalf("%s: %d items, and %v", name, len(found), err)
		}
		for key, want := range map[Key]string{
			{Name: "text", Deadline: 4000000000000}: "hello",
			{Name: "number"}:                        "-70000",
			{Name: "packed"}:                        strings.Repeat("a", 60),
			{Name: "elsewhere", DB: 3}:              "1",
			{Name: "array"}:                         "does not support arrays",
			{Name: "vectors"}:                       "such as vectorset",
		} {
			if !strings.Contains(found[key], want) {
				t.Errorf("%s: %+v is %q", name, key, found[key])
			}
		}
		if rest, _ := io.ReadAll(file.Rest()); string(rest) != after || file.Offset() != int64(len(data)) {
			t.Errorf("%s: it ended at %d, before %q", name, file.Offset(), rest)
		}
	}
}

func TestEveryChangedOrMissingByteOfAFileIsNoticed(t *testing.T) {
	data := sampleFile(t)
	for i := range data {
		var failure *FileError
		if err := NewFile(bytes.NewReader(data[:i]), UnknownSize).Read(unread{}); !errors.Is(err, ErrCutOff) || !errors.As(err, &failure) || failure.Offset > int64(i) {
			t.Errorf("cut at %d: %v", i, err)
		}
		changed := bytes.Clone(data)
		changed[i] ^= 0x10
		if err := NewFile(bytes.NewReader(changed), int64(len(data))).Read(listing{}); !errors.As(err, &failure) {
			t.Errorf("changed at %d: %v", i, err)
		}
	}
}

// endless repeats a text, and notes the largest heap that it sees.
type endless struct {
	text     string
	at       int
	mostHeap uint64
}

func (e *endless) Read(p []byte) (int, error) {
	const sampleBytes = 16 * limits.MiB
	n := copy(p, e.text[e.at%len(e.text):])
	if e.at += n; e.at%sampleBytes < n {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		e.mostHeap = max(e.mostHeap, stats.HeapAlloc)
	}
	return n, nil
}

func TestAFileTakesBoundedMemory(t *testing.T) {
	const size = 80 * limits.MiB
	element := string(AppendText(nil, strings.Repeat("x", 16379+5)))
	for name, head := range map[string][]byte{
		"a long list":             appendLength([]byte{typeList, 1, 'k'}, 1<<40),
		"a string over the limit": appendLength([]byte{typeString, 1, 'k'}, 1<<40),
		"a name over the limit":   appendLength([]byte{typeString}, 1<<40),
		"a false unpacked size":   appendLength(appendLength([]byte{typeList, 1, 'k', 1, textCompressed}, 1000), 1<<40),
	} {
		body := &endless{text: element}
		file := NewFile(io.MultiReader(strings.NewReader("REDIS0011"+string(head)), io.LimitReader(body, size)), UnknownSize)
		if err := file.Read(unread{}); err == nil || body.mostHeap > size/4 {
			t.Errorf("%s: a heap of %d, and %v", name, body.mostHeap, err)
		}
	}
}

func FuzzFile(f *testing.F) {
	f.Add(sampleFile(f))
	f.Add([]byte("REDIS0003\xfe\x00\xfd\x00\x00\x00\x70\x00\x01k\x01v\xff"))
	f.Add([]byte("VALKEY080\xf4\x01\x01\x00\x01\x01k\x01\x01v\xff\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, inPieces := NewFile(bytes.NewReader(data), int64(len(data))), NewFile(iotest.OneByteReader(bytes.NewReader(data)), UnknownSize)
		err, otherErr := whole.Read(unread{}), inPieces.Read(unread{})
		var failure *FileError
		switch {
		case (err == nil) != (otherErr == nil), err == nil && whole.Offset() != inPieces.Offset():
			t.Errorf("read whole: %v; in pieces: %v", err, otherErr)
		case err != nil && (!errors.As(err, &failure) || failure.Offset > int64(len(data))):
			t.Errorf("it does not say where: %v", err)
		}
	})
}
