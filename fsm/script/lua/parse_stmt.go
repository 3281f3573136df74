package lua

func (p *parser) atBlockEnd() bool {
	switch p.token.kind {
	case "else", "elseif", "end", "until", tokenEOF:
		return true
	}
	return false
}

func (p *parser) block() blockStmt {
	scope := len(p.locals)
	block := p.statements()
	p.closeScope(scope)
	return block
}

// statements is block, but leaves the scope open.
func (p *parser) statements() (block blockStmt) {
	p.descend()
	for last := false; !last && !p.atBlockEnd(); p.accept(";") {
		last = p.token.kind == "return" || p.token.kind == "break"
		block = append(block, p.statement())
	}
	p.levels--
	return block
}

func (p *parser) statement() stmt {
	switch line := p.line; {
	case p.accept("local"):
		return p.localStatement()
	case p.accept("if"):
		return p.ifStatement(line)
	case p.accept("for"):
		return p.forStatement(line)
	case p.accept("function"):
		return p.functionStatement(line)
	case p.accept("while"):
		return whileStmt{p.expression(), p.loopBody("while", line)}
	case p.accept("repeat"):
		return p.repeatStatement(line)
	case p.accept("do"):
		block := p.block()
		p.expectClosing("end", "do", line)
		return block
	case p.accept("return"):
		if p.atBlockEnd() || p.token.kind == ";" {
			return returnStmt{}
		}
		return returnStmt{p.expressions()}
	case p.accept("break"):
		if p.loops == 0 {
			p.failHere("no loop to break")
		}
		return breakStmt{}
	}
	first := p.suffixed()
	if call, ok := first.(*callExpr); ok {
		return callStmt{call}
	}
	return p.assignment(first)
}

func (p *parser) assignment(first expr) stmt {
	targets := []expr{p.assignable(first)}
	for p.accept(",") {
		next := p.suffixed()
		p.checkLimit(p.function, len(targets), maxSyntaxLevels-1-p.levels, "variables in assignment")
		targets = append(targets, p.assignable(next))
	}
	p.expect("=")
	values := p.expressions()
	return assignStmt{targets, values, p.lastLine}
}

func (p *parser) assignable(e expr) expr {
	switch e.(type) {
	case localExpr, upvalueExpr, globalExpr, indexExpr:
	default:
		p.failHere("syntax error")
	}
	return e
}

func (p *parser) names() []string {
	names := []string{p.name()}
	for p.accept(",") {
		names = append(names, p.name())
	}
	return names
}

func (p *parser) localStatement() stmt {
	if p.accept("function") {
		variables := p.declare(p.name())
		function := p.functionBody(p.line)
		return blockStmt{
			localStmt{variables: variables},
			assignStmt{targets: []expr{localExpr{variables[0]}}, values: []expr{function}},
		}
	}
	names := p.names()
	var values []expr
	if p.accept("=") {
		values = p.expressions()
	}
	return localStmt{p.declare(names...), values}
}

func (p *parser) functionStatement(line int) stmt {
	target := p.resolve(p.name())
	for p.accept(".") {
		target = p.field(target)
	}
	var self []string
	if p.accept(":") {
		target, self = p.field(target), []string{"self"}
	}
	return assignStmt{[]expr{target}, []expr{p.functionBody(line, self...)}, line}
}

func (p *parser) ifStatement(line int) stmt {
	var s ifStmt
	for more := true; more; more = p.accept("elseif") {
		s.conditions = append(s.conditions, p.expression())
		p.expect("then")
		s.blocks = append(s.blocks, p.block())
	}
	var otherwise blockStmt
	if p.accept("else") {
		otherwise = p.block()
	}
	s.blocks = append(s.blocks, otherwise)
	p.expectClosing("end", "if", line)
	return s
}

func (p *parser) loopBody(keyword string, line int) blockStmt {
	p.expect("do")
	p.loops++
	body := p.block()
	p.loops--
	p.expectClosing("end", keyword, line)
	return body
}

func (p *parser) repeatStatement(line int) stmt {
	scope := len(p.locals)
	p.loops++
	body := p.statements()
	p.loops--
	p.expectClosing("until", "repeat", line)
	until := p.expression()
	p.closeScope(scope)
	return repeatStmt{body, until}
}

func (p *parser) forStatement(line int) stmt {
	scope, names := len(p.locals), p.names()
	var loop stmt
	if len(names) == 1 && p.accept("=") {
		count := countStmt{start: p.expression(), step: constantExpr{Int(1)}}
		p.expect(",")
		count.limit = p.expression()
		if p.accept(",") {
			count.step = p.expression()
		}
		count.line, count.variable = p.line, p.declare(names...)[0]
		count.body = p.loopBody("for", line)
		loop = count
	} else {
		if len(names) == 1 && p.token.kind != "in" {
			p.failHere("'=' or 'in' expected")
		}
		p.expect("in")
		forIn := forInStmt{line: p.line}
		forIn.values, forIn.variables = p.expressions(), p.declare(names...)
		forIn.body = p.loopBody("for", line)
		loop = forIn
	}
	p.closeScope(scope)
	return loop
}
