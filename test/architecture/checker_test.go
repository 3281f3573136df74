package architecture

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// rule says what is wrong with a node of the syntax tree, if anything is.
type rule func(info *types.Info, node ast.Node, parents []ast.Node) string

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

// breaches returns a line for each place where one package's files break a rule.
func (c checker) breaches(t *testing.T, broken rule, pkg string, paths ...string) []string {
	t.Helper()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(c.files, path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}, Defs: map[*ast.Ident]types.Object{}}
	if _, err := (&types.Config{Importer: c.importer}).Check(pkg, c.files, files, info); err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, file := range files {
		ast.PreorderStack(file, nil, func(node ast.Node, parents []ast.Node) bool {
			if what := broken(info, node, parents); what != "" {
				at := c.files.Position(node.Pos())
				found = append(found, fmt.Sprintf("%s:%d: %s", at.Filename, at.Line, what))
			}
			return true
		})
	}
	return found
}

// checkPackages applies a rule to those packages that it covers, among the roots and all that they import.
func checkPackages(t *testing.T, broken rule, roots []string, covers func(pkg string) bool) {
	t.Helper()
	packages := list(t, append([]string{"-export", "-deps"}, roots...)...)
	checker, checked := newChecker(packages), 0
	for _, pkg := range packages {
		if !covers(pkg.ImportPath) {
			continue
		}
		var paths []string
		for _, name := range pkg.GoFiles {
			paths = append(paths, filepath.Join(pkg.Dir, name))
		}
		for _, line := range checker.breaches(t, broken, pkg.ImportPath, paths...) {
			t.Error(line)
		}
		checked++
	}
	if checked < 3 {
		t.Fatalf("only %d packages were checked", checked)
	}
}

// checkSample expects a rule to report each line of a file that has a comment "// want: …", and no other.
func checkSample(t *testing.T, broken rule, sample string) {
	t.Helper()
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
	got := newChecker(list(t, "-export", "-deps", sample)).breaches(t, broken, "sample", sample)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
