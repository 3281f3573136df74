package lua

import (
	"math"

	"github.com/latchkey-kv/latchkey/internal/sys/portable"
)

// PortableSteps is the cost of a function of package portable.
const PortableSteps = 200

// arithmetic is an operator on numbers. Negation ignores its second operand.
type arithmetic struct {
	event Value
	steps int
	apply func(a, b float64) float64
}

var (
	negation    = &arithmetic{Key("__unm"), 0, func(a, _ float64) float64 { return -a }}
	arithmetics = map[string]*arithmetic{
		"+": {Key("__add"), 0, func(a, b float64) float64 { return a + b }},
		"-": {Key("__sub"), 0, func(a, b float64) float64 { return a - b }},
		"*": {Key("__mul"), 0, func(a, b float64) float64 { return a * b }},
		"/": {Key("__div"), 1, func(a, b float64) float64 { return a / b }},
		"%": {Key("__mod"), 2, modulo},
		"^": {Key("__pow"), PortableSteps, portable.Pow},
	}
)

func modulo(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }

// arithmeticSite is a compiled use of a binary operator.
type arithmeticSite struct {
	operands
	op                  *arithmetic
	fromLeft, fromRight *origin
	line                int
}

func (e binaryExpr) compileArithmetic(c *compiler) evaluator {
	site := &arithmeticSite{c.operands(e.left, e.right), arithmetics[e.op], originOf(e.left), originOf(e.right), e.line}
	c.steps += site.op.steps
	symbol := e.op[0]
	return func(s *State) Value {
		a := site.left.value(s)
		site.hold(s, a)
		b := site.right.value(s)
		site.release(s)
		if a.kind == KindNumber && b.kind == KindNumber {
			switch x, y := a.Float(), b.Float(); symbol {
			case '+':
				return Number(x + y)
			case '-':
				return Number(x - y)
			case '*':
				return Number(x * y)
			case '/':
				return Number(x / y)
			case '%':
				return Number(modulo(x, y))
			}
		}
		s.frame().line = site.line
		return s.coerce(site.op, a, b, site.fromLeft, site.fromRight)
	}
}

// coerce applies an operator to any operands.
func (s *State) coerce(op *arithmetic, a, b Value, fromA, fromB *origin) Value {
	x, isX := s.ToNumber(a)
	if y, isY := s.ToNumber(b); isX && isY {
		return Number(op.apply(x, y))
	}
	method := s.eitherMetamethod(a, b, op.event)
	if method.IsNil() {
		if isX {
			a, fromA = b, fromB
		}
		s.typeFault(a, "perform arithmetic on", fromA)
	}
	return s.Call(method, a, b)
}
