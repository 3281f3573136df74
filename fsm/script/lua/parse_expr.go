package lua

const unaryPriority = 8

// priority returns how tightly a binary operator binds to its left and to its
// right, or zeros for any other token.
func priority(op string) (left, right int) {
	switch op {
	case "or":
		return 1, 1
	case "and":
		return 2, 2
	case "<", ">", "<=", ">=", "~=", "==":
		return 3, 3
	case "..":
		return 5, 4
	case "+", "-":
		return 6, 6
	case "*", "/", "%":
		return 7, 7
	case "^":
		return 10, 9
	}
	return 0, 0
}

func (p *parser) expressions() []expr {
	list := []expr{p.expression()}
	for p.accept(",") {
		list = append(list, p.expression())
	}
	return list
}

func (p *parser) expression() expr { return p.operation(0) }

// operation reads an expression whose operators bind tighter than floor.
func (p *parser) operation(floor int) (e expr) {
	p.descend()
	if op := p.token.kind; p.accept("not") || p.accept("-") || p.accept("#") {
		operand := p.operation(unaryPriority)
		e = unaryExpr{op, operand, p.lastLine}
	} else {
		e = p.operand()
	}
	for left, right := priority(p.token.kind); left > floor; left, right = priority(p.token.kind) {
		op := p.advance().kind
		operand := p.operation(right)
		e = binaryExpr{op, e, operand, p.lastLine}
	}
	p.levels--
	return e
}

func (p *parser) operand() expr {
	switch kind := p.token.kind; kind {
	case tokenNumber, tokenString, "nil":
		return constantExpr{p.advance().value}
	case "true", "false":
		p.advance()
		return constantExpr{Bool(kind == "true")}
	case "...":
		if !p.function.variadic {
			p.failHere("cannot use '...' outside a vararg function")
		}
		p.advance()
		p.function.usesVararg = true
		return varargExpr{}
	case "{":
		return p.table()
	case "function":
		p.advance()
		return p.functionBody(p.line)
	}
	return p.suffixed()
}

// suffixed reads a name or a parenthesis, and the indexes and calls after it.
func (p *parser) suffixed() (e expr) {
	switch line := p.line; {
	case p.token.kind == tokenName:
		e = p.resolve(p.name())
	case p.accept("("):
		e = parenExpr{p.expression()}
		p.expectClosing(")", "(", line)
	default:
		p.failHere("unexpected symbol")
	}
	for {
		switch kind := p.token.kind; {
		case p.accept("."):
			e = p.field(e)
		case p.accept("["):
			key := p.expression()
			p.expect("]")
			e = indexExpr{e, key, p.lastLine}
		case p.accept(":"):
			e = p.call(e, p.key(p.name()))
		case kind == "(" || kind == "{" || kind == tokenString:
			e = p.call(e, Nil)
		default:
			return e
		}
	}
}

func (p *parser) field(object expr) expr {
	key := constantExpr{p.key(p.name())}
	return indexExpr{object, key, p.lastLine}
}

func (p *parser) call(callee expr, method Value) expr {
	call := &callExpr{callee: callee, method: method, line: p.line}
	switch p.token.kind {
	case "{", tokenString:
		call.args = []expr{p.operand()}
	case "(":
		if p.line != p.lastLine {
			p.failHere("ambiguous syntax (function call x new statement)")
		}
		p.advance()
		if p.token.kind != ")" {
			call.args = p.expressions()
		}
		p.expectClosing(")", "(", call.line)
	default:
		p.failHere("function arguments expected")
	}
	return call
}

func (p *parser) table() expr {
	line := p.line
	p.expect("{")
	var t tableExpr
	for more := true; more && p.token.kind != "}"; more = p.accept(",") || p.accept(";") {
		var f field
		if p.accept("[") {
			f.key = p.expression()
			p.expect("]")
			p.expect("=")
		} else if p.token.kind == tokenName && p.beforeEquals() {
			f.key = constantExpr{p.key(p.name())}
			p.expect("=")
		}
		f.value = p.expression()
		f.line = p.lastLine
		t.fields = append(t.fields, f)
	}
	p.expectClosing("}", "{", line)
	return t
}

// beforeEquals reports whether the token after this one is "=".
func (p *parser) beforeEquals() bool {
	ahead := p.lexer
	ahead.skipSpace()
	return ahead.peek(0) == '=' && ahead.peek(1) != '='
}
