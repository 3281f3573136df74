package lua

var forGenerator = &origin{"local", "(for generator)"}

// leaving returns how a loop ends, given how its body did.
func leaving(f flow) flow {
	if f == flowBreak {
		return flowNext
	}
	return f
}

func (e whileStmt) compile(c *compiler) executor {
	holds, steps, body := c.condition(e.condition), c.takeSteps(), c.stmt(e.body)
	return func(s *State) flow {
		for s.Step(steps); holds(s); s.Step(steps) {
			if flow := body(s); flow != flowNext {
				return leaving(flow)
			}
		}
		return flowNext
	}
}

func (e repeatStmt) compile(c *compiler) executor {
	body, until, steps := c.stmt(e.body), c.condition(e.until), c.takeSteps()
	return func(s *State) flow {
		for {
			s.Step(steps)
			if flow := body(s); flow != flowNext || until(s) {
				return leaving(flow)
			}
		}
	}
}

func (e countStmt) compile(c *compiler) executor {
	first, last, by := c.expr(e.start), c.expr(e.limit), c.expr(e.step)
	steps, body, counter, line := c.takeSteps()+3, c.stmt(e.body), localOf(e.variable), e.line
	bound := func(s *State, v Value, what string) float64 {
		f, ok := s.ToNumber(v)
		if !ok {
			s.frame().line = line
			s.Fault("'for' %s must be a number", what)
		}
		return f
	}
	return func(s *State) flow {
		s.Step(steps)
		a, b, c := first(s), last(s), by(s)
		start, limit, step := bound(s, a, "initial value"), bound(s, b, "limit"), bound(s, c, "step")
		// Lua steps back before it steps forward, which can round.
		for i := start - step + step; (step > 0 && i <= limit) || (!(step > 0) && i >= limit); i += step {
			s.Step(2)
			if counter.shared {
				s.declare(counter, Number(i))
			} else {
				s.stack[s.base+counter.slot].setNumber(i)
			}
			if flow := body(s); flow != flowNext {
				return leaving(flow)
			}
		}
		return flowNext
	}
}

// forInLoop is a compiled for loop that has a generator.
type forInLoop struct {
	locals []local
	body   executor
	line   int
}

func (e forInStmt) compile(c *compiler) executor {
	values, steps := c.list(e.values), c.takeSteps()
	loop := &forInLoop{localsOf(e.variables), c.stmt(e.body), e.line}
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		values.push(s)
		s.settle(at, 3)
		control, subject, generator := s.Pop(), s.Pop(), s.Pop()
		s.pin(generator)
		s.pin(subject)
		ended := loop.run(s, generator, subject, control)
		s.unpin()
		s.unpin()
		return ended
	}
}

func (l *forInLoop) run(s *State, generator, subject, control Value) flow {
	var shortcut Shortcut
	var called *origin
	function, at := generator.Function(), s.top
	if function != nil {
		called = forGenerator
	}
	for {
		s.Step(len(l.locals))
		if shortcut == nil || !s.takeShortcut(shortcut, subject.Table(), control) {
			s.PushAll(subject, control)
			s.frame().line = l.line
			s.callNested(generator, at, called)
			if function != nil {
				shortcut = function.shortcut // the call has checked the arguments and the limits, and paid for the stack
			}
		}
		s.settle(at, len(l.locals))
		control = s.stack[at]
		if control.IsNil() {
			s.top = at
			return flowNext
		}
		for i, variable := range l.locals {
			s.declare(variable, s.stack[at+i])
		}
		s.top = at
		if flow := l.body(s); flow != flowNext {
			return leaving(flow)
		}
	}
}

// takeShortcut pushes the results of a generator, or else reports false and charges nothing.
func (s *State) takeShortcut(shortcut Shortcut, t *Table, control Value) bool {
	const arguments = 2
	steps := s.left.Steps
	key, value := shortcut(s, t, control)
	if key.IsNil() {
		s.left.Steps = steps
		return false
	}
	s.Step(arguments + callSteps)
	// A call leaves a copy of its results above them, where a census may count it in the slots of a later call.
	room := s.stack[s.top:][:4]
	room[0], room[1], room[2], room[3] = key, value, key, value
	s.top += 2
	return true
}
