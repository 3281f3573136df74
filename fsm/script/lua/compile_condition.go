package lua

// condition evaluates an expression of which only the truth matters.
type condition func(*State) bool

// condition charges what expr does.
func (c *compiler) condition(e expr) condition {
	c.descend()
	holds := c.truthOf(e)
	c.depth--
	return holds
}

func (c *compiler) truthOf(e expr) condition {
	switch e := e.(type) {
	case parenExpr:
		return c.condition(e.inner)
	case unaryExpr:
		if e.op == "not" {
			holds := c.condition(e.operand)
			return func(s *State) bool { return !holds(s) }
		}
	case binaryExpr:
		if e.op == "and" {
			left, right := c.condition(e.left), c.condition(e.right)
			return func(s *State) bool { return left(s) && right(s) }
		}
		if e.op == "or" {
			left, right := c.condition(e.left), c.condition(e.right)
			return func(s *State) bool { return left(s) || right(s) }
		}
		if e.isComparison() {
			return e.compileComparison(c)
		}
	}
	evaluate := e.compile(c)
	return func(s *State) bool { return evaluate(s).IsTrue() }
}

// outcomes is what a comparison gives for two numbers.
type outcomes struct{ ifLess, ifEqual, ifMore bool }

var comparisons = map[string]outcomes{
	"==": {ifEqual: true},
	"~=": {ifLess: true, ifMore: true},
	"<":  {ifLess: true},
	"<=": {ifLess: true, ifEqual: true},
	">":  {ifMore: true},
	">=": {ifMore: true, ifEqual: true},
}

func (e binaryExpr) isComparison() bool { return comparisons[e.op] != outcomes{} }

func (e binaryExpr) compileComparison(c *compiler) condition {
	c.inFormula = isFormula(e.left, 0) && isFormula(e.right, 0)
	holds := e.compareValues(c)
	if c.inFormula {
		holds = e.compareFormulas(holds)
	}
	c.inFormula = false
	return holds
}

func (e binaryExpr) compareValues(c *compiler) condition {
	sides, line, results := new(c.operands(e.left, e.right)), e.line, comparisons[e.op]
	c.steps++
	if e.op == "==" || e.op == "~=" {
		return func(s *State) bool {
			a, b := sides.values(s)
			if a.kind != b.kind {
				return !results.ifEqual
			}
			s.frame().line = line
			return s.equal(a, b) == results.ifEqual
		}
	}
	return func(s *State) bool {
		a, b := sides.values(s)
		if results.ifMore {
			a, b = b, a
		}
		s.frame().line = line
		if results.ifEqual {
			return s.atMost(a, b)
		}
		return s.Less(a, b)
	}
}
