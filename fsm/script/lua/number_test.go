package lua

import (
	"math/rand/v2"
	"testing"
)

// A space after a number takes it the long way, and costs two steps.
func TestPlainNumbersAreReadAsOthersAre(t *testing.T) {
	const letters = "00112345678901234567890123456789.-"
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		text := make([]byte, random.IntN(20))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		got, gotSteps, gotOK := parseNumber(string(text))
		want, wantSteps, wantOK := parseNumber(string(text) + " ")
		if Bits(got) != Bits(want) || gotSteps+2 != wantSteps || gotOK != wantOK {
			t.Fatalf("%q is %v, %t in %d steps, want %v, %t in %d", text, got, gotOK, gotSteps, want, wantOK, wantSteps-2)
		}
	}
}
