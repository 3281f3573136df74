package lua

// operand is a compiled expression that its user reads in place if it is a plain local or a
// constant. Most are, and the call of an evaluator would cost more than the reading.
type operand struct {
	slot     int       // of a local, or else -1
	evaluate evaluator // nil for a local or a constant
	constant *Value
}

func (c *compiler) operand(e expr) operand {
	evaluate := c.expr(e)
	switch e := e.(type) {
	case constantExpr:
		return operand{slot: -1, constant: new(e.value)}
	case localExpr:
		if !e.shared {
			return operand{slot: e.slot}
		}
	}
	return operand{slot: -1, evaluate: evaluate}
}

func (o *operand) value(s *State) Value { return o.valueBy(s, o.evaluate) }

func (o *operand) valueBy(s *State, evaluate evaluator) Value {
	if o.slot >= 0 {
		return s.stack[s.base+o.slot]
	}
	if evaluate == nil {
		return *o.constant
	}
	return evaluate(s)
}

// operands are two expressions that are evaluated in turn. Their user calls hold before
// the second and release after it, in case that runs code which allocates.
type operands struct {
	left, right operand
	pins        bool
}

func (c *compiler) operands(left, right expr) operands {
	return operands{c.operand(left), c.operand(right), !isSteady(left) && !isVariable(right)}
}

func (o *operands) hold(s *State, left Value) {
	if o.pins {
		s.pin(left)
	}
}

func (o *operands) release(s *State) {
	if o.pins {
		s.unpin()
	}
}

// values is for where one more call does not matter.
func (o *operands) values(s *State) (left, right Value) {
	left = o.left.value(s)
	o.hold(s, left)
	right = o.right.value(s)
	o.release(s)
	return left, right
}

// isVariable reports whether an expression is a variable or a constant, which run no code.
func isVariable(e expr) bool {
	switch e.(type) {
	case constantExpr, localExpr, upvalueExpr, globalExpr:
		return true
	}
	return false
}

// isSteady reports whether an expression's value stays in reach while others are evaluated.
func isSteady(e expr) bool {
	switch e := e.(type) {
	case constantExpr, globalExpr:
		return true
	case localExpr:
		return !e.shared
	}
	return false
}
