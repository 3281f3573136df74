package architecture

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path/filepath"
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

// checker type-checks source against the compiled form of what it imports.
type checker struct {
	files    *token.FileSet
	importer types.Importer
}

func newChecker(compiled []listed) checker {
	files := token.NewFileSet()
	return checker{files, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[slices.IndexFunc(compiled, func(p listed) bool { return p.ImportPath == path })].Export)
	})}
}

// impurities returns a line for each impure thing in one package's files.
func (c checker) impurities(t *testing.T, paths ...string) []string {
	t.Helper()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(c.files, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	if _, err := (&types.Config{Importer: c.importer}).Check("checked", c.files, files, info); err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, file := range files {
		ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
			if what := impurity(info, node, parents); what != "" {
				at := c.files.Position(node.Pos())
				found = append(found, fmt.Sprintf("%s:%d: %s", at.Filename, at.Line, what))
			}
			return true
		})
	}
	return found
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
	packages := list(t, append([]string{"-export", "-deps"}, roots...)...)
	checker, checked := newChecker(packages), 0
	for _, pkg := range packages {
		if !strings.HasPrefix(pkg.ImportPath, module) {
			continue
		}
		var paths []string
		for _, name := range pkg.GoFiles {
			paths = append(paths, filepath.Join(pkg.Dir, name))
		}
		for _, line := range checker.impurities(t, paths...) {
			t.Error(line)
		}
		checked++
	}
	if checked < 3 {
		t.Fatalf("only %d packages were checked", checked)
	}
}

// Each line of the sample with a comment "// want: …" must be reported, and no other.
func TestImpuritiesAreCaught(t *testing.T) {
	const sample = "testdata/impure.go"
	source, err := os.ReadFile(sample)
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for i, line := range strings.Split(string(source), "\n") {
		if _, what, ok := strings.Cut(line, "// want: "); ok {
			want = append(want, fmt.Sprintf("%s:%d: %s", sample, i+1, what))
		}
	}
	got := newChecker(list(t, "-export", "-deps", sample)).impurities(t, sample)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
