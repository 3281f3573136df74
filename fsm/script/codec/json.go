package codec

import (
	"fmt"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// The values of a setting that is a switch. Only one setting can be asNull.
const (
	off = iota
	on
	asNull
)

// JSON is the settings of one instance of cjson.
type JSON struct {
	// MarksArrays is set in the cjson of Redis 8, where a metatable can say that a table is an array.
	MarksArrays bool

	sparseAsObject, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth                int
	precision                               int
	keepBuffer                              int
	encodeInvalid, decodeInvalid            int
	decodeMarked                            int
}

// keyArrayMark is true in the metatable of such an array.
var keyArrayMark = lua.Key("__is_cjson_array")

// Reset gives every setting its default.
func (j *JSON) Reset() {
	*j = JSON{
		MarksArrays: j.MarksArrays,
		sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: 14, keepBuffer: on, decodeInvalid: on,
	}
}

// Library returns the cjson library that has these settings.
func (j *JSON) Library() []lua.Entry {
	entries := []lua.Entry{
		{Name: "_NAME", Value: lua.String("cjson")},
		{Name: "_VERSION", Value: lua.String("2.1.0")},
		{Name: "null", Value: lua.Null},
		{Name: "new", Run: j.newInstance},
		{Name: "encode", Run: j.encode},
		{Name: "decode", Run: j.decode},
		{Name: "encode_max_depth", Run: configure(ranged(&j.encodeDepth, 1, math.MaxInt32))},
		{Name: "decode_max_depth", Run: configure(ranged(&j.decodeDepth, 1, math.MaxInt32))},
		{Name: "encode_number_precision", Run: configure(ranged(&j.precision, 1, 14))},
		{Name: "encode_keep_buffer", Run: configure(toggle(&j.keepBuffer, "off", "on"))},
		{Name: "encode_invalid_numbers", Run: configure(toggle(&j.encodeInvalid, "off", "on", "null"))},
		{Name: "decode_invalid_numbers", Run: configure(toggle(&j.decodeInvalid, "off", "on"))},
		{Name: "encode_sparse_array", Run: configure(
			toggle(&j.sparseAsObject, "off", "on"), ranged(&j.sparseRatio, 0, math.MaxInt32), ranged(&j.sparseSafe, 0, math.MaxInt32),
		)},
	}
	if j.MarksArrays {
		entries = append(entries, lua.Entry{Name: "decode_array_with_array_mt", Run: configure(toggle(&j.decodeMarked, "off", "on"))})
	}
	return entries
}

func (j *JSON) newInstance(s *lua.State) {
	const libraryBytes = 4096
	s.Alloc(libraryBytes)
	instance := &JSON{MarksArrays: j.MarksArrays}
	instance.Reset()
	library := s.NewLibrary(instance.Library())
	library.Frozen = false
	s.Push(library.Value())
}

// setting takes its new value from an argument, unless that is nil, and pushes its value.
type setting func(s *lua.State, arg int)

func configure(settings ...setting) lua.Native {
	return func(s *lua.State) {
		s.CheckArg(len(s.Args()) <= len(settings), len(settings)+1, "found too many arguments")
		for i, set := range settings {
			set(s, i+1)
		}
	}
}

func ranged(value *int, low, high int) setting {
	problem := fmt.Sprintf("expected integer between %d and %d", low, high)
	return func(s *lua.State, arg int) {
		n := s.IntArgOr(arg, *value)
		s.CheckArg(low <= n && n <= high, 1, problem)
		*value = n
		s.Push(lua.Int(n))
	}
}

func toggle(value *int, names ...string) setting {
	return func(s *lua.State, arg int) {
		switch v := s.Arg(arg); {
		case v.IsNil():
		case v.Kind() == lua.KindBool && v.IsTrue():
			*value = on
		case v.Kind() == lua.KindBool:
			*value = off
		default:
			*value = slices.Index(names, s.OptionArg(arg, names...))
		}
		if *value == asNull {
			s.Push(lua.String(names[asNull]))
		} else {
			s.Push(lua.Bool(*value == on))
		}
	}
}
