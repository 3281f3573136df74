package lua

// The syntax tree. Names are resolved as it is built. A node's line is the one
// that an error in it reports.

type expr interface{ compile(*compiler) evaluator }

type stmt interface{ compile(*compiler) executor }

// variable is a local variable. Whether it is shared is known only once its
// scope has been parsed.
type variable struct {
	name     string
	slot     int
	owner    *functionExpr
	shadowed *variable
	used     bool
	shared   bool // with a closure, so that its slot holds a cell
}

type (
	constantExpr struct{ value Value }
	varargExpr   struct{}
	localExpr    struct{ *variable }
	// parenExpr cuts a list of values down to one.
	parenExpr struct{ inner expr }

	upvalueExpr struct {
		name  string
		index int
	}
	globalExpr struct {
		name Value
		line int
	}
	indexExpr struct {
		object, key expr
		line        int
	}
	// callExpr with a method calls callee:method(args).
	callExpr struct {
		callee expr
		method Value
		args   []expr
		line   int
	}
	unaryExpr struct {
		op      string
		operand expr
		line    int
	}
	binaryExpr struct {
		op          string
		left, right expr
		line        int
	}
	tableExpr struct{ fields []field }
	// field has no key if it is the next item.
	field struct {
		key, value expr
		line       int
	}
	functionExpr struct {
		parent   *functionExpr
		line     int
		params   []*variable
		variadic bool
		// arg holds the variable arguments of a function that does not use "...".
		arg        *variable
		usesVararg bool
		upvalues   []*variable
		slots      int
		body       blockStmt
	}
)

type (
	blockStmt []stmt
	breakStmt struct{}
	callStmt  struct{ call *callExpr }

	localStmt struct {
		variables []*variable
		values    []expr
	}
	assignStmt struct {
		targets, values []expr
		line            int
	}
	returnStmt struct{ values []expr }
	// ifStmt has a block for each condition, and one more for else.
	ifStmt struct {
		conditions []expr
		blocks     []blockStmt
	}
	whileStmt struct {
		condition expr
		body      blockStmt
	}
	repeatStmt struct {
		body  blockStmt
		until expr
	}
	countStmt struct {
		variable           *variable
		start, limit, step expr
		body               blockStmt
		line               int
	}
	forInStmt struct {
		variables []*variable
		values    []expr
		body      blockStmt
		line      int
	}
)

// originOf returns how an error describes the value of an expression, or nil.
func originOf(e expr) *origin {
	switch e := e.(type) {
	case localExpr:
		return &origin{"local", e.name}
	case upvalueExpr:
		return &origin{"upvalue", e.name}
	case globalExpr:
		return &origin{"global", e.name.Text()}
	case parenExpr:
		return originOf(e.inner)
	case indexExpr:
		if key, ok := e.key.(constantExpr); ok && key.value.kind == KindString {
			return &origin{"field", key.value.Text()}
		}
		return &origin{"field", "?"}
	}
	return nil
}
