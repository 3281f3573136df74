package slot

import "testing"

func TestSetsAreReadAsTheyAreWritten(t *testing.T) {
	for _, text := range []string{"", "0", "16383", "0-16383", "0-99,512,514-16383"} {
		if s, err := ParseSet(text); err != nil || s.String() != text || s.IsEmpty() != (text == "") {
			t.Errorf("%q gives %v, %v", text, s, err)
		}
	}
	for _, text := range []string{"x", "-1", "5-", "5-4", "16384", "0-5,5", "7,3", "1--2"} {
		if s, err := ParseSet(text); err == nil {
			t.Errorf("%q gives %v", text, s)
		}
	}
}

func TestSetsAreCutByOthers(t *testing.T) {
	a, b := SetOf(Range{0, 9}), SetOf(Range{3, 4}, Range{9, 20})
	if without, within := a.Without(b).String(), a.Within(b).String(); without != "0-2,5-8" || within != "3-4,9" {
		t.Errorf("got %s and %s", without, within)
	}
}
