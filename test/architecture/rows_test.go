package architecture

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

const (
	hasInit   = "has an init function: list what it registers in one place"
	testsName = "tests a command's name: make the property a field of its row"
)

// nameRule finds init functions, and tests of a Spec's name against anything that is written
// in the source. It follows the name into the variables and fields that are assigned from it.
type nameRule struct{ holdsName map[types.Object]bool }

func newNameRule() rule { return nameRule{map[types.Object]bool{}}.broken }

func (r nameRule) broken(info *types.Info, node ast.Node, _ []ast.Node) string {
	switch node := node.(type) {
	case *ast.File:
		r.noteAssignments(info, node)
	case *ast.FuncDecl:
		if node.Recv == nil && node.Name.Name == "init" {
			return hasInit
		}
	case *ast.SwitchStmt:
		if r.isName(info, node.Tag) {
			return testsName
		}
	case *ast.BinaryExpr:
		if (node.Op == token.EQL || node.Op == token.NEQ) && r.comparesName(info, node.X, node.Y) {
			return testsName
		}
	case *ast.CallExpr:
		isTest := info.TypeOf(node) == types.Typ[types.Bool]
		if isTest && calls(info, node, "strings.") && r.comparesName(info, node.Args...) {
			return testsName
		}
		if calls(info, node, "slices.Contains") && r.isName(info, node.Args[1]) {
			return testsName
		}
	}
	return ""
}

func (r nameRule) noteAssignments(info *types.Info, file *ast.File) {
	for node := range ast.Preorder(file) {
		if assignment, ok := node.(*ast.AssignStmt); ok && len(assignment.Lhs) == len(assignment.Rhs) {
			for i, value := range assignment.Rhs {
				if target := objectOf(info, assignment.Lhs[i]); target != nil && r.isName(info, value) {
					r.holdsName[target] = true
				}
			}
		}
	}
}

// comparesName reports whether one operand is a name, and another a constant. The empty string
// and the bar before a subcommand are part of no command's name in particular.
func (r nameRule) comparesName(info *types.Info, operands ...ast.Expr) bool {
	return slices.ContainsFunc(operands, func(e ast.Expr) bool { return r.isName(info, e) }) &&
		slices.ContainsFunc(operands, func(e ast.Expr) bool {
			value := info.Types[e].Value
			return value != nil && value.Kind() == constant.String && strings.Trim(constant.StringVal(value), "|") != ""
		})
}

// isName reports whether an expression is a Spec's Name or Title, or is made from one by package strings.
func (r nameRule) isName(info *types.Info, e ast.Expr) bool {
	if call, ok := e.(*ast.CallExpr); ok {
		return calls(info, call, "(*"+module+"fsm/command.Spec).Title") || (calls(info, call, "strings.") && r.isName(info, call.Args[0]))
	}
	object := objectOf(info, e)
	if object == nil || object.Pkg() == nil || object.Pkg().Path() != module+"fsm/command" {
		return r.holdsName[object]
	}
	name, _, _ := types.LookupFieldOrMethod(object.Pkg().Scope().Lookup("Spec").Type(), false, nil, "Name")
	return object == name || r.holdsName[object]
}

// calls reports whether the qualified name of the function that is called has a prefix.
func calls(info *types.Info, call *ast.CallExpr, prefix string) bool {
	function, ok := objectOf(info, call.Fun).(*types.Func)
	return ok && strings.HasPrefix(function.FullName(), prefix)
}

// objectOf returns what an identifier or a selector refers to, or nil for any other expression.
func objectOf(info *types.Info, e ast.Expr) types.Object {
	switch e := e.(type) {
	case *ast.Ident:
		return info.ObjectOf(e)
	case *ast.SelectorExpr:
		return info.Uses[e.Sel]
	}
	return nil
}

// The product is the two programs and the client, with all of ours that they import.
func TestTheProductHasNoInitAndTestsNoCommandsName(t *testing.T) {
	checkPackages(t, newNameRule(), []string{module + "cmd/...", module + "client"}, isOurs)
}

func TestInitsAndTestsOfNamesAreCaught(t *testing.T) {
	checkSample(t, newNameRule(), "testdata/names.go")
}
