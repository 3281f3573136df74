package lua

import (
	"fmt"
	"math"
	"unsafe"
)

// Kind is the type of a Value.
type Kind uint8

// The types of Lua.
const (
	KindNil Kind = iota
	KindBool
	KindNumber
	KindString
	KindTable
	KindFunction
	KindThread
	KindUserdata
	kindCell // a local that a closure shares; it is only ever in a frame's slot
)

// String returns the name that Lua's type function gives.
func (k Kind) String() string {
	return [...]string{"nil", "boolean", "number", "string", "table", "function", "thread", "userdata", "cell"}[k]
}

// Value is any Lua value. The zero Value is nil. It is a tagged union, not an
// interface, so that making a number or a string allocates nothing.
type Value struct {
	ptr  unsafe.Pointer // an object, or a string's bytes
	bits uint64         // a number, a truth value, a string's length or an object's serial number
	hash uint32         // a string's, or 0 if that has not been computed
	kind Kind
}

// The values that are one of a kind.
var (
	Nil   = Value{}
	False = Value{kind: KindBool}
	True  = Value{kind: KindBool, bits: 1}
	// Null is the only userdata: a null pointer, which stands for JSON's null.
	Null = Value{kind: KindUserdata}
)

// Bool returns true or false.
func Bool(b bool) Value {
	if b {
		return True
	}
	return False
}

// Number returns a number.
func Number(f float64) Value { return Value{kind: KindNumber, bits: math.Float64bits(f)} }

// setNumber stores a number. Over another number that takes one word, and no write barrier.
func (v *Value) setNumber(f float64) {
	if v.kind == KindNumber {
		v.bits = math.Float64bits(f)
	} else {
		*v = Number(f)
	}
}

// Int returns the number n.
func Int(n int) Value { return Number(float64(n)) }

// String returns a string. Whoever allocated its bytes charges for them.
func String(s string) Value {
	return Value{kind: KindString, ptr: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(len(s))}
}

// Key returns a string that is hashed once, for use as a key many times.
func Key(s string) Value {
	v := String(s)
	v.hash = hashString(s)
	return v
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.kind }

// IsNil reports whether the value is nil.
func (v Value) IsNil() bool { return v.kind == KindNil }

// IsTrue reports whether the value is neither nil nor false.
func (v Value) IsTrue() bool { return v.kind > KindBool || v.bits != 0 }

// IsText reports whether the value is a string, or a number, which passes for one.
func (v Value) IsText() bool { return v.kind == KindString || v.kind == KindNumber }

// Float returns the number that the value must be.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Text returns the string that the value is, or else "".
func (v Value) Text() string {
	if v.kind != KindString {
		return ""
	}
	return unsafe.String((*byte)(v.ptr), v.bits)
}

// Table returns the table that the value is, or else nil.
func (v Value) Table() *Table { return object[Table](v, KindTable) }

// Function returns the function that the value is, or else nil.
func (v Value) Function() *Function { return object[Function](v, KindFunction) }

// Coroutine returns the coroutine that the value is, or else nil.
func (v Value) Coroutine() *Coroutine { return object[Coroutine](v, KindThread) }

func object[T any](v Value, kind Kind) *T {
	if v.kind != kind {
		return nil
	}
	return (*T)(v.ptr)
}

func newCell(v Value) Value { return Value{kind: kindCell, ptr: unsafe.Pointer(&v)} }

func (v Value) cell() *Value { return (*Value)(v.ptr) }

// String returns what Lua's tostring gives where there is no metamethod.
func (v Value) String() string {
	switch v.kind {
	case KindNil:
		return "nil"
	case KindBool:
		return fmt.Sprint(v.IsTrue())
	case KindNumber:
		return FormatNumber(v.Float())
	case KindString:
		return v.Text()
	case KindUserdata:
		return "userdata: (nil)"
	}
	return fmt.Sprintf("%s: 0x%012x", v.kind, v.bits)
}

// RawEqual reports whether a and b are the same value, without metamethods.
func (s *State) RawEqual(a, b Value) bool {
	switch {
	case a.kind != b.kind:
		return false
	case a.kind == KindNumber:
		return a.Float() == b.Float()
	case a.kind == KindString && a.bits == b.bits:
		s.Scan(int(a.bits))
		return a.Text() == b.Text()
	}
	return a.bits == b.bits && a.ptr == b.ptr
}
