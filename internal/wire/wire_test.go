package wire_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// item writes one value, and tells whether a decoder gives it back.
type item struct {
	write func(*wire.Encoder)
	reads func(*wire.Decoder) bool
}

func itemsOf[T comparable](values *rapid.Generator[T], write func(*wire.Encoder, T), read func(*wire.Decoder) T) *rapid.Generator[item] {
	return rapid.Map(values, func(value T) item {
		return item{func(e *wire.Encoder) { write(e, value) }, func(d *wire.Decoder) bool { return read(d) == value }}
	})
}

var items = rapid.SliceOf(rapid.OneOf(
	itemsOf(rapid.Uint64(), (*wire.Encoder).Uint, (*wire.Decoder).Uint),
	itemsOf(rapid.Int64(), (*wire.Encoder).Int, (*wire.Decoder).Int),
	itemsOf(rapid.Bool(), (*wire.Encoder).Bool, (*wire.Decoder).Bool),
	itemsOf(rapid.String(), (*wire.Encoder).Text, (*wire.Decoder).Text),
	// These fill a stream's frames, and overfill them.
	itemsOf(rapid.Map(rapid.IntRange(0, 80), func(kib int) string { return strings.Repeat("\xff", kib<<10) }), (*wire.Encoder).Text, (*wire.Decoder).Text),
	// Numbers are compared by their bits, which tell -0 from 0 and one NaN from another.
	itemsOf(rapid.Uint64(),
		func(e *wire.Encoder, bits uint64) { e.Float(math.Float64frombits(bits)) },
		func(d *wire.Decoder) uint64 { return math.Float64bits(d.Float()) }),
))

func encode(e *wire.Encoder, items []item) *wire.Encoder {
	for _, item := range items {
		item.write(e)
	}
	return e
}

func stream(t *rapid.T, items []item) []byte {
	var out bytes.Buffer
	if err := encode(wire.NewStreamEncoder(&out), items).Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// decode fails the test if a wrong value comes without an error.
func decode(t *rapid.T, d *wire.Decoder, items []item) error {
	for i, item := range items {
		if !item.reads(d) && d.Err() == nil {
			t.Fatalf("value %d has changed", i)
		}
	}
	return d.Close()
}

func TestValuesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := items.Draw(t, "items")
		payload, frameErr := wire.ReadFrame(bytes.NewReader(encode(wire.NewFrame(0), items).Frame()), math.MaxInt32)
		if err := errors.Join(
			frameErr,
			decode(t, wire.NewDecoder(payload), items),
			decode(t, wire.NewDecoder(encode(new(wire.Encoder), items).Encoded()), items),
			decode(t, wire.NewStreamDecoder(iotest.HalfReader(bytes.NewReader(stream(t, items)))), items),
		); err != nil {
			t.Fatal(err)
		}
	})
}

func TestDamageIsNoticed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		items := items.Draw(t, "items")
		whole := stream(t, items)
		at := rapid.IntRange(0, len(whole)-1).Draw(t, "at")
		flipped := bytes.Clone(whole)
		flipped[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		for what, damaged := range map[string][]byte{"a cut": whole[:at], "a flipped bit": flipped} {
			if decode(t, wire.NewStreamDecoder(bytes.NewReader(damaged)), items) == nil {
				t.Fatalf("%s went unnoticed", what)
			}
		}
		if len(items) > 0 {
			plain := encode(new(wire.Encoder), items).Encoded()
			if decode(t, wire.NewDecoder(plain[:at%len(plain)]), items) == nil {
				t.Fatal("a cut in plain data went unnoticed")
			}
			if decode(t, wire.NewStreamDecoder(bytes.NewReader(whole)), items[:len(items)-1]) == nil {
				t.Fatal("a value that was left unread went unnoticed")
			}
		}
	})
}

func TestALongFrameIsAllocatedOnlyAsItArrives(t *testing.T) {
	text := strings.Repeat("long", 1<<20)
	e := wire.NewFrame(0)
	e.Text(text)
	if payload, err := wire.ReadFrame(bytes.NewReader(e.Frame()), 8<<20); err != nil || wire.NewDecoder(payload).Text() != text {
		t.Errorf("a long frame did not come back: %v", err)
	}
	if _, err := wire.ReadFrame(bytes.NewReader(e.Frame()), len(text)); err == nil {
		t.Error("a frame over the limit was read")
	}

	e.Frame()[3] = 0x3f // the top byte of its length, which now claims a gigabyte
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := wire.ReadFrame(bytes.NewReader(e.Encoded()), math.MaxInt32)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > uint64(10*len(text)) {
		t.Errorf("a false length cost %d bytes, and gave %v", allocated, err)
	}
}

func TestAStreamReportsItsWriteError(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	e := wire.NewStreamEncoder(writer)
	e.Text("lost")
	if err := e.Close(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// Whatever is read from whatever bytes, a decoder gives no more than it was
// given, and after an error nothing at all.
func FuzzDecoder(f *testing.F) {
	frame := wire.NewFrame(0)
	frame.Text("text")
	frame.Float(1)
	f.Add([]byte{0, 1, 2, 3, 4}, frame.Frame())
	f.Add([]byte{3, 0}, []byte("\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Add([]byte{2, 4}, bytes.Repeat([]byte{0xff}, 12))
	f.Fuzz(func(t *testing.T, reads, data []byte) {
		for _, d := range []*wire.Decoder{wire.NewDecoder(data), wire.NewStreamDecoder(bytes.NewReader(data))} {
			for _, read := range reads {
				failed, size := d.Err() != nil, 0
				switch read % 5 {
				case 0:
					size = len(d.Text())
				case 1:
					size = int(min(math.Float64bits(d.Float()), 1))
				case 2:
					size = int(min(d.Uint(), 1))
				case 3:
					for size = range d.Items() {
						d.Bool()
					}
				case 4:
					size = d.Count()
				}
				if size > len(data) || (failed && (size > 0 || d.Close() == nil)) {
					t.Fatalf("read %d gave %d from %d bytes, with the error %v", read%5, size, len(data), d.Err())
				}
			}
		}
	})
}

func TestTransientItemsLeaveAloneWhatIsStillInUse(t *testing.T) {
	texts := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(string(rune(rapid.ByteRange('a', 'z').Draw(t, "letter"))), rapid.IntRange(0, 70).Draw(t, "KiB")<<10)
	})
	rapid.Check(t, func(t *rapid.T) {
		// Each group is a name, and then a count of members and those.
		title, groups := texts.Draw(t, "title"), rapid.SliceOfN(rapid.SliceOfN(texts, 1, 8), 0, 8).Draw(t, "groups")
		var out bytes.Buffer
		e := wire.NewStreamEncoder(&out)
		e.Text(title)
		e.Count(len(groups))
		for _, group := range groups {
			e.Text(group[0])
			e.Count(len(group) - 1)
			for _, member := range group[1:] {
				e.Text(member)
			}
		}
		_ = e.Close() // a buffer takes any write

		d := wire.NewStreamDecoder(&out)
		readTitle := d.Text()
		for i := range d.TransientItems() {
			name := d.Text()
			for j := range d.TransientItems() {
				if d.Text() != groups[i][1+j] {
					t.Fatalf("member %d of group %d is wrong", j, i)
				}
			}
			if name != groups[i][0] {
				t.Fatalf("the name of group %d has changed", i)
			}
		}
		if err := d.Close(); err != nil || readTitle != title {
			t.Fatalf("the title has changed, or: %v", err)
		}
	})
}

func TestTransientItemsLeaveLittleGarbage(t *testing.T) {
	const count = 100_000
	var out bytes.Buffer
	e := wire.NewStreamEncoder(&out)
	e.Count(count)
	for i := range count {
		e.Text(strings.Repeat("x", i%200))
	}
	_ = e.Close() // a buffer takes any write
	size := out.Len()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	d := wire.NewStreamDecoder(&out)
	for range d.TransientItems() {
		d.Text()
	}
	runtime.ReadMemStats(&after)
	if allocated := int(after.TotalAlloc - before.TotalAlloc); d.Close() != nil || allocated > size/10 {
		t.Errorf("%d bytes were allocated to read %d: %v", allocated, size, d.Err())
	}
}
