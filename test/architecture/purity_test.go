package architecture

import (
	"go/ast"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// impure matches, for each thing that would make replicas differ, the qualified
// names that do it.
var impure = map[string]*regexp.Regexp{
	"reads the clock":     regexp.MustCompile(`^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker|Local|LoadLocation)$|^context\.With(Timeout|Deadline)`),
	"draws randomness":    regexp.MustCompile(`^math/rand(/v2)?\.(N|Int.*|Uint.*|.*Float.*|Perm|Shuffle|Read|Seed)$|^crypto/rand\.|^hash/maphash\.`),
	"starts a goroutine":  regexp.MustCompile(`^\(\*sync\.WaitGroup\)\.Go$|^context\.AfterFunc$`),
	"does I/O":            regexp.MustCompile(`^(os|net|log|syscall|io/ioutil|golang\.org/x/sys|github\.com/hashicorp/go-hclog)[./]|^fmt\.(Print|Scan)|^print(ln)?$`),
	"shows a map's order": regexp.MustCompile(`^maps\.(Keys|Values|All)$|^\(reflect\.Value\)\.Map(Keys|Range)$|^\(\*sync\.Map\)\.Range$`),
}

func impurity(info *types.Info, node ast.Node, parents []ast.Node) string {
	switch node := node.(type) {
	case *ast.GoStmt:
		return "starts a goroutine"
	case *ast.RangeStmt:
		if mayBeMap(info.TypeOf(node.X)) {
			return "shows a map's order"
		}
	case *ast.Ident:
		name := qualifiedName(info.Uses[node])
		if strings.HasPrefix(name, "maps.") && sortedAtOnce(info, parents) {
			return ""
		}
		for _, what := range slices.Sorted(maps.Keys(impure)) {
			if impure[what].MatchString(name) {
				return what
			}
		}
	}
	return ""
}

// qualifiedName names a method, a builtin, or a member of a package.
func qualifiedName(object types.Object) string {
	switch object := object.(type) {
	case *types.Func:
		return object.FullName()
	case *types.Builtin:
		return object.Name()
	case *types.Var, *types.TypeName:
		if object.Pkg() != nil {
			return object.Pkg().Path() + "." + object.Name()
		}
	}
	return ""
}

// mayBeMap looks through a type parameter to its constraint.
func mayBeMap(typ types.Type) bool {
	switch typ := typ.Underlying().(type) {
	case *types.Map:
		return true
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(typ.EmbeddedTypes()), mayBeMap)
	case *types.Union:
		return slices.ContainsFunc(slices.Collect(typ.Terms()), func(term *types.Term) bool { return mayBeMap(term.Type()) })
	}
	return false
}

// sortedAtOnce recognises slices.Sorted(maps.Keys(m)), given the parents of Keys.
func sortedAtOnce(info *types.Info, parents []ast.Node) bool {
	const selectorAndCall = 2
	outer, ok := parents[len(parents)-1-selectorAndCall].(*ast.CallExpr)
	if !ok {
		return false
	}
	function, ok := outer.Fun.(*ast.SelectorExpr)
	return ok && slices.Contains([]string{"slices.Sorted", "slices.SortedFunc"}, qualifiedName(info.Uses[function.Sel]))
}

// The rule covers fsm, datastructs, and whatever of ours they import.
func TestStateMachineIsPure(t *testing.T) {
	var roots []string
	for _, pkg := range list(t, module+"fsm/...", module+"datastructs/...") {
		if pkg.ImportPath != module+"fsm/fsmtest" {
			roots = append(roots, pkg.ImportPath)
		}
	}
	checkPackages(t, impurity, roots, isOurs)
}

func TestImpuritiesAreCaught(t *testing.T) { checkSample(t, impurity, "testdata/impure.go") }
