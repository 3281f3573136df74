package lua

import "math"

// formula is the fast way to evaluate arithmetic on variables, numbers and items of arrays. It makes no
// Value, checks only its leaves, and gains about 40% on a loop of arithmetic.
//
// A leaf that is no number gives NaN, and so does every operator that it passes through. A formula
// changes nothing and charges nothing, so its user then simply evaluates the expression the plain way.
type formula func(*State) float64

// maxFormulaDepth bounds how often isFormula looks at any one node.
const maxFormulaDepth = 12

func isFormula(e expr, depth int) bool {
	if depth == maxFormulaDepth {
		return false
	}
	switch e := e.(type) {
	case constantExpr:
		return e.value.kind == KindNumber
	case localExpr, upvalueExpr:
		return true
	case parenExpr:
		return isFormula(e.inner, depth+1)
	case indexExpr:
		return isLocalOrUpvalue(e.object) && isFormula(e.key, depth+1)
	case binaryExpr:
		// A power is left out, since NaN^0 is 1.
		return arithmetics[e.op] != nil && e.op != "^" && isFormula(e.left, depth+1) && isFormula(e.right, depth+1)
	}
	return false
}

func isLocalOrUpvalue(e expr) bool {
	switch e.(type) {
	case localExpr, upvalueExpr:
		return true
	}
	return false
}

// hasFormula reports whether an expression is arithmetic that should get a formula. The parts
// of one that has a formula get none, or each would try again what the whole has failed at.
func (c *compiler) hasFormula(e expr) bool {
	_, isBinary := e.(binaryExpr)
	return isBinary && !c.inFormula && isFormula(e, 0)
}

// term is to a formula what an operand is to an evaluator.
type term struct {
	slot     int
	compute  formula
	constant float64
}

func termOf(e expr) term {
	switch e := e.(type) {
	case constantExpr:
		return term{slot: -1, constant: e.value.Float()}
	case parenExpr:
		return termOf(e.inner)
	case localExpr:
		if !e.shared {
			return term{slot: e.slot}
		}
	}
	return term{slot: -1, compute: formulaOf(e)}
}

func (t *term) number(s *State) float64 { return t.numberBy(s, t.compute) }

func (t *term) numberBy(s *State, compute formula) float64 {
	if t.slot >= 0 {
		return numberAt(&s.stack[s.base+t.slot])
	}
	if compute == nil {
		return t.constant
	}
	return compute(s)
}

var notANumber = math.NaN()

func numberAt(v *Value) float64 {
	if v.kind != KindNumber {
		return notANumber
	}
	return math.Float64frombits(v.bits)
}

type terms struct{ left, right term }

// formulaOf compiles what a term cannot read in place.
func formulaOf(e expr) formula {
	switch e := e.(type) {
	case localExpr:
		slot := e.slot
		return func(s *State) float64 { return numberAt(s.stack[s.base+slot].cell()) }
	case upvalueExpr:
		index := e.index
		return func(s *State) float64 { return numberAt(s.frame().function.upvalues[index]) }
	case indexExpr:
		var uncharged compiler
		object, key := new(uncharged.operand(e.object)), new(termOf(e.key))
		return func(s *State) float64 {
			if t := object.value(s).Table(); t != nil {
				if item := t.item(Number(key.number(s))); item != nil {
					return numberAt(item)
				}
			}
			return notANumber
		}
	}
	binary := e.(binaryExpr)
	t := &terms{termOf(binary.left), termOf(binary.right)}
	switch binary.op {
	case "+":
		return func(s *State) float64 { return t.left.number(s) + t.right.number(s) }
	case "-":
		return func(s *State) float64 { return t.left.number(s) - t.right.number(s) }
	case "*":
		return func(s *State) float64 { return t.left.number(s) * t.right.number(s) }
	case "/":
		return func(s *State) float64 { return t.left.number(s) / t.right.number(s) }
	}
	return func(s *State) float64 { return modulo(t.left.number(s), t.right.number(s)) }
}

// compileFormula returns an evaluator that tries the formula first.
func (e binaryExpr) compileFormula(c *compiler) evaluator {
	c.inFormula = true
	compute, plain := formulaOf(e), e.compileArithmetic(c)
	c.inFormula = false
	return func(s *State) Value {
		if f := compute(s); !math.IsNaN(f) {
			return Number(f)
		}
		return plain(s)
	}
}

// compareFormulas returns a comparison of two formulas, which falls back on the plain one.
func (e binaryExpr) compareFormulas(plain condition) condition {
	t, results := &terms{termOf(e.left), termOf(e.right)}, comparisons[e.op]
	return func(s *State) bool {
		switch a, b := t.left.number(s), t.right.number(s); {
		case a < b:
			return results.ifLess
		case a > b:
			return results.ifMore
		case a == b:
			return results.ifEqual
		}
		return plain(s)
	}
}
