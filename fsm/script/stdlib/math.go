package stdlib

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/internal/sys/portable"
)

const radiansADegree = math.Pi / 180

// Random is the state of math.random: the generator of POSIX's lrand48, which
// Redis uses too, so that a seed gives the same numbers there and here.
type Random uint64

// Seed starts the generator afresh.
func (r *Random) Seed(seed uint32) { *r = Random(seed)<<16 | 0x330e }

// fraction returns a number from 0 up to, but not including, 1.
func (r *Random) fraction() float64 {
	*r = (*r*0x5deece66d + 0xb) & (1<<48 - 1)
	return float64((*r>>17)%math.MaxInt32) / math.MaxInt32
}

// Math returns the math library, which draws from r.
func Math(r *Random) []lua.Entry {
	return []lua.Entry{
		{Name: "huge", Value: lua.Number(math.Inf(1))},
		{Name: "pi", Value: lua.Number(math.Pi)},
		{Name: "abs", Run: unary(0, math.Abs)},
		{Name: "ceil", Run: unary(0, math.Ceil)},
		{Name: "floor", Run: func(s *lua.State) { s.Push(lua.Number(math.Floor(s.NumberArg(1)))) }},
		{Name: "sqrt", Run: unary(2, math.Sqrt)},
		{Name: "deg", Run: unary(0, func(x float64) float64 { return x / radiansADegree })},
		{Name: "rad", Run: unary(0, func(x float64) float64 { return x * radiansADegree })},
		{Name: "exp", Run: unary(lua.PortableSteps, portable.Exp)},
		{Name: "log", Run: unary(lua.PortableSteps, portable.Log)},
		{Name: "log10", Run: unary(lua.PortableSteps, portable.Log10)},
		{Name: "asin", Run: unary(lua.PortableSteps, portable.Asin)},
		{Name: "acos", Run: unary(lua.PortableSteps, portable.Acos)},
		{Name: "atan", Run: unary(lua.PortableSteps, portable.Atan)},
		{Name: "sinh", Run: unary(lua.PortableSteps, portable.Sinh)},
		{Name: "cosh", Run: unary(lua.PortableSteps, portable.Cosh)},
		{Name: "tanh", Run: unary(lua.PortableSteps, portable.Tanh)},
		{Name: "sin", Run: periodic(portable.Sin)},
		{Name: "cos", Run: periodic(portable.Cos)},
		{Name: "tan", Run: periodic(portable.Tan)},
		{Name: "pow", Run: binary(portable.Pow)},
		{Name: "atan2", Run: binary(portable.Atan2)},
		{Name: "fmod", Run: fmod},
		{Name: "mod", Run: fmod},
		{Name: "modf", Run: modf},
		{Name: "frexp", Run: frexp},
		{Name: "ldexp", Run: func(s *lua.State) { s.Push(lua.Number(math.Ldexp(s.NumberArg(1), s.IntArg(2)))) }},
		{Name: "min", Run: extreme(func(a, b float64) bool { return a < b })},
		{Name: "max", Run: extreme(func(a, b float64) bool { return a > b })},
		{Name: "random", Run: r.draw},
		{Name: "randomseed", Run: func(s *lua.State) { r.Seed(uint32(s.IntArg(1))) }},
	}
}

func unary(steps int, f func(float64) float64) lua.Native {
	return func(s *lua.State) {
		s.Step(steps)
		s.Push(lua.Number(f(s.NumberArg(1))))
	}
}

func binary(f func(x, y float64) float64) lua.Native {
	return func(s *lua.State) {
		s.Step(lua.PortableSteps)
		s.Push(lua.Number(f(s.NumberArg(1), s.NumberArg(2))))
	}
}

func periodic(f func(float64) float64) lua.Native {
	return func(s *lua.State) {
		x := s.NumberArg(1)
		s.Step(lua.PortableSteps)
		if math.Abs(x) > portable.LargeAngle {
			s.Step(modSteps(x, 1))
		}
		s.Push(lua.Number(f(x)))
	}
}

// modSteps is the cost of math.Mod, which works a bit at a time.
func modSteps(x, y float64) int {
	_, high := math.Frexp(x)
	_, low := math.Frexp(y)
	return 4 * max(high-low, 1)
}

func fmod(s *lua.State) {
	x, y := s.NumberArg(1), s.NumberArg(2)
	s.Step(modSteps(x, y))
	s.Push(lua.Number(math.Mod(x, y)))
}

func modf(s *lua.State) {
	x := s.NumberArg(1)
	whole, fraction := math.Modf(x)
	if math.IsInf(x, 0) {
		fraction = math.Copysign(0, x)
	}
	s.PushAll(lua.Number(whole), lua.Number(fraction))
}

func frexp(s *lua.State) {
	fraction, power := math.Frexp(s.NumberArg(1))
	s.PushAll(lua.Number(fraction), lua.Int(power))
}

//go:noinline
func extreme(isBetter func(a, b float64) bool) lua.Native {
	return func(s *lua.State) {
		best := s.NumberArg(1)
		for i := 2; i <= len(s.Args()); i++ {
			s.Step(2)
			if x := s.NumberArg(i); isBetter(x, best) {
				best = x
			}
		}
		s.Push(lua.Number(best))
	}
}

func (r *Random) draw(s *lua.State) {
	x, count := r.fraction(), len(s.Args())
	if count > 2 {
		s.Errorf("wrong number of arguments")
	}
	if count > 0 {
		low := 1
		if count == 2 {
			low = s.IntArg(1)
		}
		high := s.IntArg(count)
		s.CheckArg(low <= high, count, "interval is empty")
		x = math.Floor(x*float64(high-low+1)) + float64(low)
	}
	s.Push(lua.Number(x))
}
