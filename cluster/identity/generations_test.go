package identity

import "testing"

func TestADirectoryKnowsItsOwnPastAndACopyDoesNot(t *testing.T) {
	first := Generations{}.Next()
	original, copied := first.Next(), first
	seen := original.Latest()
	for range keptGenerations { // a copy that is restarted counts past the same number
		if copied.Knows(seen) {
			t.Fatalf("at generation %d the copy passes for the original", copied.Latest().Number)
		}
		copied = copied.Next()
	}
	for range 2 * keptGenerations {
		if !original.Knows(seen) || !original.Knows(first.Latest()) || !original.Knows(Generation{}) {
			t.Fatalf("at generation %d the original denies its past", original.Latest().Number)
		}
		original = original.Next()
	}
	if len(original.Own) != keptGenerations {
		t.Errorf("it keeps %d generations", len(original.Own))
	}
	if (Generations{}).Knows(seen) {
		t.Error("a copy from before the first generation passes for the original")
	}
}
