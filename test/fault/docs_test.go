package fault

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestTheContributorsPageNamesRealTests(t *testing.T) {
	checkout := os.DirFS(harness.Root(t))
	read := func(path string) string {
		content, err := fs.ReadFile(checkout, path)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	var tests strings.Builder
	for _, pattern := range []string{"*/*_test.go", "*/*/*_test.go", "*/*/*/*_test.go"} {
		paths, _ := fs.Glob(checkout, pattern) // it fails only for a bad pattern
		for _, path := range paths {
			tests.WriteString(read(path))
		}
	}
	names := regexp.MustCompile(`\bTest[A-Z]\w+`).FindAllString(read("docs/contributing.md"), -1)
	if len(names) == 0 {
		t.Error("the page names no test")
	}
	for _, name := range names {
		if !strings.Contains(tests.String(), "\nfunc "+name+"(") {
			t.Errorf("there is no %s", name)
		}
	}
}
