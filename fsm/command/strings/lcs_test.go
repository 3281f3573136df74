package strings

import (
	"math/rand/v2"
	"testing"
)

func TestLCSChoicesAgreeWithATableOfLengths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	text := func(letters int) string {
		bytes := make([]byte, random.IntN(1<<random.IntN(9)+2))
		for i := range bytes {
			bytes[i] = byte(random.IntN(letters))
		}
		return string(bytes)
	}
	for range 1000 {
		letters := 1 << random.IntN(9)
		a, b := text(letters), text(letters)
		choices, above := newLCSChoices(a, b), make([]int, len(b)+1)
		for i := range len(a) {
			row := make([]int, len(b)+1)
			for j := range len(b) {
				row[j+1] = max(above[j+1], row[j])
				if a[i] == b[j] {
					row[j+1] = above[j] + 1
				} else if choices.dropsA(i, j) != (above[j+1] > row[j]) {
					t.Fatalf("the choice at %d of %x and %d of %x is wrong", i, a, j, b)
				}
			}
			above = row
		}
	}
}
