package slot

import "testing"

// The slots are those that CLUSTER KEYSLOT gives on Redis.
func TestSlotsAreThoseOfRedis(t *testing.T) {
	for name, want := range map[string]Slot{"": 0, "123456789": 0x31c3, "foo": 12182, "a{foo}b{c}": 12182, "{foo}": 12182} {
		if got := Of(name); got != want {
			t.Errorf("%q is in slot %d, want %d", name, got, want)
		}
	}
	for name, want := range map[string]string{"a{}{b}": "", "a{b": "", "}a{b}": "b", "{{a}}": "{a"} {
		if got := Tag(name); got != want {
			t.Errorf("%q has the tag %q, want %q", name, got, want)
		}
	}
}
