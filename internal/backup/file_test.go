package backup_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// golden has every kind of record. Users keep files like it, so it never changes.
func golden(t *testing.T) []byte { return goldenOf(t, "v1") }

func goldenOf(t testing.TB, version string) []byte {
	file, err := os.ReadFile("testdata/" + version + ".backup")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func read(r io.Reader) (header backup.Header, chunks [][]byte, err error) {
	err = backup.Read(r, func(h backup.Header) { header = h }, func(chunk []byte) error {
		chunks = append(chunks, chunk)
		return nil
	})
	return header, chunks, err
}

// rejoined leaves it to the Chunker to cut a value where it would.
type rejoined struct{ *backup.Chunker }

func (r rejoined) Key(key backup.Key) {
	if !key.Continued {
		r.Chunker.Key(key)
	}
}

func TestGoldenFilesAreWrittenAgainByteForByte(t *testing.T) {
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) { checkWrittenAgain(t, goldenOf(t, version)) })
	}
}

func checkWrittenAgain(t *testing.T, file []byte) {
	header, chunks, err := read(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	var again bytes.Buffer
	err = backup.Write(&again, header, func(c *backup.Chunker) {
		for _, chunk := range chunks {
			if err := backup.DecodeChunk(chunk, rejoined{c}); err != nil {
				t.Fatal(err)
			}
		}
	})
	if err != nil || !bytes.Equal(again.Bytes(), file) {
		t.Errorf("the format has changed, and needs a new version (%v)", err)
	}
}

func TestDamageIsNoticed(t *testing.T) {
	file := golden(t)
	_, chunks, _ := read(bytes.NewReader(file))
	const frameHeader = 8
	second := bytes.Index(file, chunks[1])
	damaged := [][]byte{
		append(slices.Clone(file), 0),
		slices.Concat(file[:second-frameHeader], file[second+len(chunks[1]):]), // every frame is sound
	}
	for i := range file {
		if i < 500 || i > len(file)-100 {
			changed := slices.Clone(file)
			changed[i] ^= 0x10
			damaged = append(damaged, changed, file[:i])
		}
	}
	for i, file := range damaged {
		if _, _, err := read(bytes.NewReader(file)); !errors.Is(err, backup.ErrDamaged) && !errors.Is(err, backup.ErrNotBackup) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestFailureToReadIsNotCalledDamage(t *testing.T) {
	failure := errors.New("the disk has failed")
	if _, _, err := read(io.MultiReader(bytes.NewReader(golden(t)[:200]), iotest.ErrReader(failure))); !errors.Is(err, failure) || errors.Is(err, backup.ErrDamaged) {
		t.Error(err)
	}
}

func TestNewerVersionIsNamed(t *testing.T) {
	header := wire.NewFrame(0)
	header.Uint(7)
	if _, _, err := read(strings.NewReader("latchkey backup\n" + string(header.Frame()))); !errors.Is(err, wire.ErrTooNew) || errors.Is(err, backup.ErrDamaged) {
		t.Error(err)
	}
}
