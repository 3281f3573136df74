package lua

import (
	"slices"
	"strings"
)

const (
	// maxTreeDepth bounds a chain such as a+b+c or a.b.c, which the parser reads
	// in a loop but which is compiled, and run, by recursion.
	maxTreeDepth  = 10_000
	tooManyLevels = "chunk has too many syntax levels"
	// maxNumberSteps bounds the work of reading the numbers in one chunk.
	maxNumberSteps = 50_000_000

	// What compiling is charged for each byte of source. That is about the worst that it costs.
	sourceByteSteps = 60
	sourceByteBytes = 100

	// How much of a chunk's name an error repeats.
	syntaxLabelBytes  = 80
	runtimeLabelBytes = 60
)

// Chunk is compiled source.
type Chunk struct{ main *code }

// code is what the closures of one function have in common.
type code struct {
	source   string
	params   int
	variadic bool
	slots    int
	height   int // the Go calls that its body may nest
	body     executor
}

// flow is how a statement ended.
type flow uint8

const (
	flowNext flow = iota
	flowBreak
	flowReturn   // with the results from State.returned on
	flowTailCall // with the arguments there, and the callee in the top frame
)

type (
	evaluator func(*State) Value
	executor  func(*State) flow
	// pusher pushes any number of values.
	pusher func(*State)
)

// Compile compiles source. By Lua's custom, a name that starts with "@" is a
// file's, and any other is the source itself.
func Compile(source, name string) (*Chunk, error) {
	chunk, _, err := compile(source, name)
	return chunk, err
}

// Compile is the function Compile, charged to the run.
func (s *State) Compile(source, name string) (*Chunk, error) {
	s.Keep(len(source) * sourceByteBytes)
	s.Step(throwSteps + len(source)*sourceByteSteps)
	chunk, numberSteps, err := compile(source, name)
	s.Step(numberSteps)
	return chunk, err
}

func compile(source, name string) (chunk *Chunk, numberSteps int, err error) {
	name = name[:min(len(name), 2*syntaxLabelBytes)]
	p := &parser{lexer: lexer{label: chunkLabel(name, syntaxLabelBytes), rest: source, line: 1}, keys: map[string]Value{}, visible: map[string]*variable{}}
	defer func() {
		numberSteps = p.steps
		switch cause := recover().(type) {
		case nil:
		case syntaxError:
			err = cause
		default:
			panic(cause)
		}
	}()
	c := &compiler{lexer: &p.lexer, source: name}
	return &Chunk{c.code(p.chunk())}, 0, nil
}

// chunkLabel returns a chunk's name as errors show it, in about size bytes.
func chunkLabel(name string, size int) string {
	name = CString(name)
	if label, ok := strings.CutPrefix(name, "="); ok {
		return label[:min(len(label), size-1)]
	}
	if file, ok := strings.CutPrefix(name, "@"); ok {
		if excess := len(file) - (size - len(" '...' ") - 1); excess > 0 {
			return "..." + file[excess:]
		}
		return file
	}
	end := min(strings.IndexAny(name+"\n", "\r\n"), size-len(` [string "..."] `)-1)
	if end < len(name) {
		name = name[:end] + "..."
	}
	return `[string "` + name + `"]`
}

// compiler turns one function's tree into closures.
type compiler struct {
	lexer    *lexer
	source   string
	function *functionExpr

	steps          int // the cost of what was compiled since the last takeSteps
	depth, deepest int
	inFormula      bool // set while compiling the plain way of an expression that has a formula
}

// takeSteps returns the cost of the expressions just compiled. A statement pays
// for all of its own at once, whether or not they are all evaluated.
func (c *compiler) takeSteps() int {
	steps := c.steps
	c.steps = 0
	return steps + 1
}

func (c *compiler) descend() {
	c.steps++
	c.depth++
	c.deepest = max(c.deepest, c.depth)
	if c.depth > maxTreeDepth {
		c.lexer.fail(tooManyLevels, "")
	}
}

func (c *compiler) expr(e expr) evaluator {
	c.descend()
	evaluate := e.compile(c)
	c.depth--
	return evaluate
}

func (c *compiler) stmt(s stmt) executor {
	c.descend()
	execute := s.compile(c)
	c.depth--
	return execute
}

func (c *compiler) code(f *functionExpr) *code {
	inner := &compiler{lexer: c.lexer, source: c.source, function: f, depth: c.depth, deepest: c.depth}
	body := inner.prologue(f, inner.stmt(f.body))
	height := nativeHeight + inner.deepest - c.depth
	return &code{source: c.source, params: len(f.params), variadic: f.variadic, slots: f.slots, height: height, body: body}
}

// prologue prepares the parameters that need more than their slots.
func (c *compiler) prologue(f *functionExpr, body executor) executor {
	shared := slices.DeleteFunc(slices.Clone(f.params), func(v *variable) bool { return !v.shared })
	hasArg := f.arg != nil && f.arg.used
	if len(shared) == 0 && !hasArg {
		return body
	}
	locals, arg, needsTable := localsOf(shared), local{}, !f.usesVararg
	if hasArg {
		arg = localOf(f.arg)
	}
	return func(s *State) flow {
		for _, l := range locals {
			s.declare(l, s.stack[s.base+l.slot])
		}
		if hasArg && needsTable {
			t := s.NewList(s.varargs())
			s.RawSet(t, String("n"), Int(len(t.array)))
			s.declare(arg, t.Value())
		} else if hasArg {
			s.declare(arg, Nil)
		}
		return body(s)
	}
}

// local is what running code needs of a variable. It does not keep the tree alive.
type local struct {
	slot   int
	shared bool
}

func localOf(v *variable) local { return local{v.slot, v.shared} }

func localsOf(variables []*variable) []local {
	locals := make([]local, len(variables))
	for i, v := range variables {
		locals[i] = localOf(v)
	}
	return locals
}

// declare starts a new instance of a variable.
func (s *State) declare(l local, v Value) { s.declareOr(l, v, (*State).share) }

func (s *State) declareOr(l local, v Value, share func(*State, Value) Value) {
	if l.shared {
		v = share(s, v)
	}
	s.stack[s.base+l.slot] = v
}

func (s *State) share(v Value) Value {
	s.Alloc(valueBytes)
	return newCell(v)
}

func (f *functionExpr) compile(c *compiler) evaluator {
	code := c.code(f)
	// A source from 0 up is a slot here. One below is the complement of an upvalue's index.
	sources := make([]int, len(f.upvalues))
	for i, v := range f.upvalues {
		sources[i] = v.slot
		if v.owner != c.function {
			sources[i] = ^slices.Index(c.function.upvalues, v)
		}
	}
	c.steps += allocSteps + len(sources)
	return func(s *State) Value {
		upvalues := make([]*Value, len(sources))
		for i, source := range sources {
			if source >= 0 {
				upvalues[i] = s.stack[s.base+source].cell()
			} else {
				upvalues[i] = s.frame().function.upvalues[^source]
			}
		}
		return s.newFunction(&Function{code: code, upvalues: upvalues})
	}
}
