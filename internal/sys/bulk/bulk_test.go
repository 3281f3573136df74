package bulk

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestCopiesAreWholeAndTheirOwn(t *testing.T) {
	source := make([]byte, 3*pieceBytes+7)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	sizes := []int{0, 1, pieceBytes - 1, pieceBytes, pieceBytes + 1, 2 * pieceBytes, len(source)}
	for _, first := range sizes {
		for _, second := range sizes {
			want := append(bytes.Clone(source[:first]), source[:second]...)
			got := Append(Append(nil, source[:first]), string(source[:second]))
			text := String(got)
			if clear(got); text != string(want) {
				t.Errorf("%d bytes and %d more came out wrong", first, second)
			}
		}
	}
}

func TestExtendAddsOnlyZeros(t *testing.T) {
	for _, capacity := range []int{8, 2 * pieceBytes} {
		for _, n := range []int{0, 1, 8, pieceBytes, 3 * pieceBytes} {
			used := bytes.Repeat([]byte("x"), capacity)
			if want := append([]byte("xxx"), make([]byte, n)...); !bytes.Equal(Extend(used[:3], n), want) {
				t.Errorf("%d more bytes in room for %d came out wrong", n, capacity)
			}
		}
	}
}

func TestALargeSliceGrowsSeldom(t *testing.T) {
	b, moves := make([]byte, pieceBytes), 0
	for range 3 * pieceBytes {
		before := cap(b)
		if b = Append(b, "x"); cap(b) != before {
			moves++
		}
	}
	if moves > 10 {
		t.Errorf("it was moved %d times", moves)
	}
}
