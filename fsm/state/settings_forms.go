package state

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

// settingForm returns a value as CONFIG GET will spell it, or else what is wrong with it.
type settingForm func(text string) (value, problem string)

var (
	anyCount = integerIn(0, math.MaxInt64)
	anySize  = sizeIn(0, math.MaxInt64)
)

func lowerKeyword(arg string) string { return strings.ToLower(resp.Keyword(arg)) }

func yesOrNo(text string) (value, problem string) {
	if value = lowerKeyword(text); value != "yes" && value != "no" {
		return "", "argument must be 'yes' or 'no'"
	}
	return value, ""
}

func oneOf(choices ...string) settingForm {
	return func(text string) (value, problem string) {
		if value = lowerKeyword(text); !slices.Contains(choices, value) {
			return "", "argument(s) must be one of the following: " + strings.Join(choices, ", ")
		}
		return value, ""
	}
}

func integerIn(low, high int64) settingForm {
	return func(text string) (value, problem string) {
		n, ok := resp.ParseInt(text)
		if !ok {
			return "", "argument couldn't be parsed into an integer"
		}
		if n < low || n > high {
			return "", fmt.Sprintf("argument must be between %d and %d inclusive", low, high)
		}
		return text, ""
	}
}

var sizeUnits = map[string]uint64{"": 1, "B": 1, "K": 1e3, "KB": 1 << 10, "M": 1e6, "MB": 1 << 20, "G": 1e9, "GB": 1 << 30}

// sizeIn is integerIn for a number of bytes, which may have a unit.
func sizeIn(low, high int64) settingForm {
	return func(text string) (value, problem string) {
		upper := resp.Keyword(text)
		digits := strings.TrimRight(upper, "BKMG")
		unit, known := sizeUnits[upper[len(digits):]]
		n, err := strconv.ParseUint(digits, 10, 63)
		if !known || err != nil || n > math.MaxInt64/unit {
			return "", "argument must be a memory value"
		}
		return integerIn(low, high)(strconv.FormatUint(n*unit, 10))
	}
}

// saveForm takes pairs of seconds and changes.
func saveForm(text string) (value, problem string) {
	numbers := strings.Fields(text)
	isBad := func(number string) bool {
		n, ok := resp.ParseInt(number)
		return !ok || n < 0
	}
	if len(numbers)%2 != 0 || slices.ContainsFunc(numbers, isBad) {
		return "", "Invalid save parameters"
	}
	return strings.Join(numbers, " "), ""
}

// notifyLetters are in the order in which they are printed. A stands for the first ten.
const notifyLetters, notifyLettersOfA = "g$lshzxetdnKE", "g$lshzxetd"

var notifyClasses = [len(notifyLetters)]keyspace.Class{
	keyspace.ClassGeneric, keyspace.ClassString, keyspace.ClassList, keyspace.ClassSet, keyspace.ClassHash,
	keyspace.ClassSortedSet, keyspace.ClassExpired, keyspace.ClassEvicted, keyspace.ClassStream, keyspace.ClassModule,
	keyspace.ClassNew, keyspace.OnKeyChannel, keyspace.OnEventChannel,
}

func notifyForm(text string) (value, problem string) {
	const laterLetters = "ocaSTIV" // those of Redis 8
	if strings.Trim(text, notifyLetters+laterLetters+"Am") != "" {
		return "", "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."
	}
	if strings.Contains(text, "m") {
		return "", "the event class 'm' is not supported: a read publishes nothing"
	}
	if i := strings.IndexAny(text, laterLetters); i >= 0 {
		return "", "the event class '" + text[i:i+1] + "' is not supported: use the events of the commands themselves"
	}
	classes := notifyClassesOf(text)
	for i, class := range notifyClasses {
		if classes&class != 0 {
			value += notifyLetters[i : i+1]
		}
	}
	return strings.Replace(value, notifyLettersOfA, "A", 1), ""
}

func notifyClassesOf(letters string) (classes keyspace.Class) {
	letters = strings.Replace(letters, "A", notifyLettersOfA, 1)
	for i, class := range notifyClasses {
		if strings.IndexByte(letters, notifyLetters[i]) >= 0 {
			classes |= class
		}
	}
	return classes
}
