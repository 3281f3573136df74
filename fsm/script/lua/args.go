package lua

import "slices"

// MaxResults is the most values that a Native may return, as in the reference
// implementation.
const MaxResults = 8000

// Args returns the arguments of the running Native.
func (s *State) Args() []Value { return s.stack[s.base : s.base+s.frame().args] }

// Arg returns an argument, counted from 1, or nil if there are fewer.
func (s *State) Arg(i int) Value {
	if i > s.frame().args {
		return Nil
	}
	return s.stack[s.base+i-1]
}

// AnyArg returns an argument that must be there, though it may be nil.
func (s *State) AnyArg(i int) Value {
	s.CheckArg(i <= s.frame().args, i, "value expected")
	return s.Arg(i)
}

// KindArg returns an argument that must be of a kind.
func (s *State) KindArg(i int, kind Kind) Value {
	v := s.Arg(i)
	if v.kind != kind {
		s.wrongKind(i, kind)
	}
	return v
}

// TableArg returns an argument that must be a table.
func (s *State) TableArg(i int) *Table { return s.KindArg(i, KindTable).Table() }

// TextArg returns an argument that must be a string or a number.
func (s *State) TextArg(i int) string {
	v := s.Arg(i)
	if v.kind == KindNumber {
		return s.numberText(v.Float())
	}
	if v.kind != KindString {
		s.wrongKind(i, KindString)
	}
	return v.Text()
}

// TextArgOr is TextArg for an argument that may be nil.
func (s *State) TextArgOr(i int, fallback string) string {
	if s.Arg(i).IsNil() {
		return fallback
	}
	return s.TextArg(i)
}

// NumberArg returns an argument that must be a number, or spell one.
func (s *State) NumberArg(i int) float64 {
	v := s.Arg(i)
	if v.kind == KindNumber {
		return v.Float()
	}
	f, ok := s.ToNumber(v)
	if !ok {
		s.wrongKind(i, KindNumber)
	}
	return f
}

// IntArg is NumberArg without the fraction, wrapped to 32 bits as C's int is.
func (s *State) IntArg(i int) int { return int(int32(ToInt64(s.NumberArg(i)))) }

// IntArgOr is IntArg for an argument that may be nil.
func (s *State) IntArgOr(i, fallback int) int {
	if s.Arg(i).IsNil() {
		return fallback
	}
	return s.IntArg(i)
}

// OptionArg returns an argument that must be one of the options, or nil for the first.
func (s *State) OptionArg(i int, options ...string) string {
	option := s.TextArgOr(i, options[0])
	if !slices.Contains(options, option) {
		s.refuseArg(i, "invalid option '"+option+"'")
	}
	return option
}

// CheckArg throws an error about an argument unless ok.
func (s *State) CheckArg(ok bool, i int, problem string) {
	if !ok {
		s.refuseArg(i, problem)
	}
}

func (s *State) refuseArg(i int, problem string) {
	name := "?"
	if called := s.frame().called; called != nil {
		name = called.name
		if called.kind == "method" {
			i--
			if i == 0 {
				s.Errorf("calling '%s' on bad self (%s)", name, problem)
			}
		}
	}
	s.Errorf("bad argument #%d to '%s' (%s)", i, name, problem)
}

func (s *State) wrongKind(i int, want Kind) {
	got := "no value"
	if i <= s.frame().args {
		got = s.Arg(i).kind.String()
	}
	s.refuseArg(i, want.String()+" expected, got "+got)
}
