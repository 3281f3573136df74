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
