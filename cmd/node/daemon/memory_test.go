package daemon

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

var memorySizes = map[string]memoryLimit{
	"": 0, "0": 0, "400000000": 400e6, "400M": 400e6, "400MB": 400 << 20, " 400 mb\n": 400 << 20,
	"512Mi": 512 << 20, "1.5GiB": 3 << 29, ".5g": 5e8, "65536kB": 64 << 20, "1TB": 1 << 40,
}

func TestMemoryLimitTakesSizesAsPeopleTypeThem(t *testing.T) {
	for text, want := range memorySizes {
		var got memoryLimit
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"400": "less than", "0MB": "less than", "-1GB": "not a size", "lots": "not a size", "1e9": "not a size",
		"50%": "not a size", "1,5GB": "not a size", "4 gigs": "not a size", strings.Repeat("9", 400): "more than",
	} {
		if err := new(memoryLimit).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzMemoryLimit(f *testing.F) {
	for text := range memorySizes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var m memoryLimit
		if m.UnmarshalText([]byte(text)) == nil && m != 0 && (limits.Memory(m) < limits.LeastMemory || m > largestMemory) {
			t.Errorf("%q gives %d", text, m)
		}
	})
}
