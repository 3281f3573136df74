package lua

import (
	"fmt"
	"slices"
)

// The limits of the reference implementation.
const (
	maxSyntaxLevels = 200
	maxLocals       = 200
	maxUpvalues     = 60
)

// parser reads Lua by recursive descent, in linear time and to a bounded depth.
type parser struct {
	lexer
	token    token
	lastLine int // that of the token before
	levels   int

	keys map[string]Value // see key

	visible  map[string]*variable
	function *functionExpr
	locals   []*variable // those of function that are in scope
	loops    int         // those of function that are open
}

func (p *parser) advance() (taken token) {
	p.lastLine = p.line
	taken, p.token = p.token, p.next()
	return taken
}

func (p *parser) failHere(problem string) { p.fail(problem, p.token.text) }

func (p *parser) accept(kind string) bool {
	if p.token.kind != kind {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(kind string) token {
	if p.token.kind != kind {
		p.failHere("'" + kind + "' expected")
	}
	return p.advance()
}

// expectClosing expects the token that closes one from an earlier line.
func (p *parser) expectClosing(kind, opening string, line int) {
	if p.token.kind != kind && line != p.line {
		p.failHere(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", kind, opening, line))
	}
	p.expect(kind)
}

func (p *parser) name() string { return p.expect(tokenName).text }

// key is Key, but gives all uses of a name the same bytes, so that a table seldom has to compare those.
func (p *parser) key(name string) Value {
	key, known := p.keys[name]
	if !known {
		key = Key(name)
		if len(name) < searchBytesAStep { // a census tells long strings apart by their addresses
			p.keys[name] = key
		}
	}
	return key
}

func (p *parser) descend() {
	p.levels++
	if p.levels >= maxSyntaxLevels {
		p.fail(tooManyLevels, "")
	}
}

func (p *parser) checkLimit(f *functionExpr, count, limit int, what string) {
	if count <= limit {
		return
	}
	where := "main function"
	if f.parent != nil {
		where = fmt.Sprintf("function at line %d", f.line)
	}
	p.fail(fmt.Sprintf("%s has more than %d %s", where, limit, what), "")
}

// declare brings local variables into scope.
func (p *parser) declare(names ...string) []*variable {
	first := len(p.locals)
	p.checkLimit(p.function, first+len(names), maxLocals, "local variables")
	for _, name := range names {
		v := &variable{name: name, slot: len(p.locals), owner: p.function, shadowed: p.visible[name]}
		p.visible[name], p.locals = v, append(p.locals, v)
	}
	p.function.slots = max(p.function.slots, len(p.locals))
	return slices.Clone(p.locals[first:])
}

// closeScope leaves only the first n local variables in scope.
func (p *parser) closeScope(n int) {
	for _, v := range slices.Backward(p.locals[n:]) {
		p.visible[v.name] = v.shadowed
	}
	p.locals = p.locals[:n]
}

func (p *parser) resolve(name string) expr {
	v := p.visible[name]
	if v == nil {
		return globalExpr{p.key(name), p.lastLine}
	}
	v.used = true
	if v.owner == p.function {
		return localExpr{v}
	}
	v.shared = true
	for f := p.function; f != v.owner && !slices.Contains(f.upvalues, v); f = f.parent {
		f.upvalues = append(f.upvalues, v)
		p.checkLimit(f, len(f.upvalues), maxUpvalues, "upvalues")
	}
	return upvalueExpr{name, slices.Index(p.function.upvalues, v)}
}

func (p *parser) chunk() *functionExpr {
	p.function = &functionExpr{variadic: true}
	p.advance()
	p.function.body = p.block()
	p.expect(tokenEOF)
	return p.function
}

// functionBody reads a function from its parameters on. A method has self as its first.
func (p *parser) functionBody(line int, params ...string) *functionExpr {
	f, locals, loops := &functionExpr{parent: p.function, line: line}, p.locals, p.loops
	p.function, p.locals, p.loops = f, nil, 0
	p.expect("(")
	for more := p.token.kind != ")"; more; more = !f.variadic && p.accept(",") {
		if p.token.kind == tokenName {
			params = append(params, p.name())
		} else if f.variadic = p.accept("..."); !f.variadic {
			p.failHere("<name> or '...' expected")
		}
	}
	f.params = p.declare(params...)
	if f.variadic {
		f.arg = p.declare("arg")[0]
	}
	p.expect(")")
	f.body = p.block()
	p.expectClosing("end", "function", line)
	p.closeScope(0)
	p.function, p.locals, p.loops = f.parent, locals, loops
	return f
}
