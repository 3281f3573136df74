package lua

// callSite is a compiled call.
type callSite struct {
	callee evaluator
	method Value
	args   pusher
	line   int
	from   *origin // of the callee, or of a method's object
	called *origin
}

func (c *compiler) callSite(e *callExpr) *callSite {
	c.descend()
	site := &callSite{callee: c.expr(e.callee), method: e.method, args: c.list(e.args), line: e.line, from: originOf(e.callee)}
	c.depth--
	site.called = site.from
	if !e.method.IsNil() {
		site.called = &origin{"method", e.method.Text()}
		c.steps += 4
	}
	return site
}

// prepare pushes the arguments, and returns the callee.
func (site *callSite) prepare(s *State) Value {
	callee := site.callee(s)
	if !site.method.IsNil() {
		s.Push(callee)
		s.frame().line = site.line
		callee = s.index(callee, site.method, site.from)
	}
	s.pin(callee)
	site.args(s)
	s.unpin(1)
	s.frame().line = site.line
	return callee
}

// push makes the call and pushes its results.
func (site *callSite) push(s *State) {
	at := s.top
	s.call(site.prepare(s), at, site.called)
}

// tailCall hands the frame over to a Lua function. A Native is simply called.
func (site *callSite) tailCall(s *State) flow {
	at := s.top
	callee := site.prepare(s)
	if function := callee.Function(); function != nil && !function.IsNative() {
		frame := s.frame()
		frame.function, frame.replaced = function, frame.replaced+1
		s.returned = at
		return flowTailCall
	}
	s.call(callee, at, site.called)
	s.returned = at
	return flowReturn
}

func (e *callExpr) compile(c *compiler) evaluator {
	site := c.callSite(e)
	return func(s *State) Value {
		at := s.top
		site.push(s)
		return s.first(at)
	}
}

// multiple compiles an expression that has any number of values. For any other
// it returns nil.
func (c *compiler) multiple(e expr) pusher {
	switch e := e.(type) {
	case *callExpr:
		return c.callSite(e).push
	case varargExpr:
		return func(s *State) { s.PushAll(s.varargs()...) }
	}
	return nil
}

// list compiles expressions, of which the last gives all its values.
func (c *compiler) list(exprs []expr) pusher {
	c.descend()
	var rest pusher
	if last := len(exprs) - 1; last >= 0 {
		if rest = c.multiple(exprs[last]); rest != nil {
			exprs = exprs[:last]
		}
	}
	values := make([]evaluator, len(exprs))
	for i, e := range exprs {
		values[i] = c.expr(e)
	}
	c.depth--
	return func(s *State) {
		for _, value := range values {
			s.Push(value(s))
		}
		if rest != nil {
			rest(s)
		}
	}
}

func (e callStmt) compile(c *compiler) executor {
	site, steps := c.callSite(e.call), c.takeSteps()
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		site.push(s)
		s.top = at
		return flowNext
	}
}

func (e returnStmt) compile(c *compiler) executor {
	if len(e.values) == 1 {
		if call, ok := e.values[0].(*callExpr); ok {
			site, steps := c.callSite(call), c.takeSteps()
			return func(s *State) flow {
				s.Step(steps)
				return site.tailCall(s)
			}
		}
	}
	values, steps := c.list(e.values), c.takeSteps()
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		values(s)
		s.returned = at
		return flowReturn
	}
}
