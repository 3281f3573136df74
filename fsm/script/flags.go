package script

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/resp"
)

// Flags are what a script or a function declares about itself.
type Flags uint8

// The flags that change anything here. The others are about kinds of Redis node
// that do not exist in Latchkey, and are accepted.
const (
	NoWrites Flags = 1 << iota
	AllowOOM

	// Undeclared marks a script with no #! line, which may or may not write.
	Undeclared Flags = 1 << 7
)

// flagNames is in the order of the bits.
var flagNames = []string{"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"}

func flagNamed(name string) (Flags, bool) {
	if bit := slices.Index(flagNames, name); bit >= 0 {
		return 1 << bit, true
	}
	return 0, false
}

// Has reports whether any of some flags is set.
func (f Flags) Has(some Flags) bool { return f&some != 0 }

// Names returns the flags as a script spells them.
func (f Flags) Names() (names []string) {
	for bit, name := range flagNames {
		if f.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

const shebang = "#!"

// cutShebang returns the words of the first line, and the rest from its line
// break on, so that lines keep their numbers.
func cutShebang(source string) (words []string, code string, ok bool) {
	line, _, found := strings.Cut(source, "\n")
	words, ok = resp.SplitInline(line)
	return words, source[len(line):], ok && found
}

// scriptHeader reads a script's "#!lua flags=a,b" line, if it has one.
func scriptHeader(source string) (flags Flags, code string, err error) {
	if !strings.HasPrefix(source, shebang) {
		return Undeclared, source, nil
	}
	words, code, ok := cutShebang(source)
	switch {
	case code == "":
		return 0, "", refusal("ERR Invalid script shebang")
	case !ok:
		return 0, "", refusal("ERR Invalid engine in script shebang")
	case words[0] != shebang+"lua":
		return 0, "", refusef("ERR Unexpected engine in script shebang: %s", words[0])
	}
	for _, option := range words[1:] {
		names, ok := strings.CutPrefix(option, "flags=")
		if !ok {
			return 0, "", refusef("ERR Unknown lua shebang option: %s", option)
		}
		for name := range strings.SplitSeq(names, ",") {
			flag, ok := flagNamed(name)
			if !ok && names != "" {
				return 0, "", refusef("ERR Unexpected flag in script shebang: %s", name)
			}
			flags |= flag
		}
	}
	return flags, code, nil
}
