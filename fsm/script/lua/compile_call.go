package lua

// callSite is a compiled call.
type callSite struct {
	callee operand
	method Value
	args   list
	line   int
	from   *origin // of the callee, or of a method's object
	called *origin
}

func (c *compiler) callSite(e *callExpr) *callSite {
	c.descend()
	site := &callSite{callee: c.operand(e.callee), method: e.method, args: *c.list(e.args), line: e.line, from: originOf(e.callee)}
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
	callee := site.callee.value(s)
	if !site.method.IsNil() {
		s.Push(callee)
		s.frame().line = site.line
		callee = s.index(callee, site.method, site.from)
	}
	s.pin(callee)
	for i := range site.args.single { // as list.push does, but without a call
		s.Push(site.args.single[i].value(s))
	}
	if site.args.rest != nil {
		site.args.rest(s)
	}
	s.unpin()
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
		s.call(site.prepare(s), at, site.called)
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

// list is compiled expressions, of which the last gives all its values.
type list struct {
	single []operand
	rest   pusher // the last, if it has any number of values
}

func (c *compiler) list(exprs []expr) *list {
	c.descend()
	l := new(list)
	if last := len(exprs) - 1; last >= 0 {
		if l.rest = c.multiple(exprs[last]); l.rest != nil {
			exprs = exprs[:last]
		}
	}
	l.single = make([]operand, len(exprs))
	for i, e := range exprs {
		l.single[i] = c.operand(e)
	}
	c.depth--
	return l
}

func (l *list) push(s *State) {
	for i := range l.single {
		s.Push(l.single[i].value(s))
	}
	if l.rest != nil {
		l.rest(s)
	}
}

func (e callStmt) compile(c *compiler) executor {
	site, steps := c.callSite(e.call), c.takeSteps()
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		s.call(site.prepare(s), at, site.called)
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
	if len(values.single) == 1 && values.rest == nil {
		only := &values.single[0]
		return func(s *State) flow {
			s.Step(steps)
			v := only.value(s)
			s.returned = s.top
			s.Push(v)
			return flowReturn
		}
	}
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		values.push(s)
		s.returned = at
		return flowReturn
	}
}
