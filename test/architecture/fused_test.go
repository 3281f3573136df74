package architecture

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// fusedInstruction matches a multiply-add in the compiler's listing for arm64,
// with the file and line that it came from.
var fusedInstruction = regexp.MustCompile(`\(([^()\n]+):(\d+)\)\s+FN?M(?:ADD|SUB)[SD]\s`)

// fusedLines returns the source lines in which the compiler fuses a product with
// a sum of its own accord. That rounds once where amd64 rounds twice. A call of
// math.FMA is the same everywhere.
func fusedLines(t *testing.T, packages ...string) (lines []string) {
	t.Helper()
	list(t, packages...) // so that a cached result depends on their files
	// Without -trimpath, which GOFLAGS may set, the listing has paths that can be opened.
	cmd := exec.Command("go", append([]string{"build", "-trimpath=false", "-gcflags=-S"}, packages...)...)
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
	listing, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(listing), "\tTEXT\t") {
		t.Fatalf("no listing for arm64: %v\n%.2000s", err, listing)
	}
	for instruction := range strings.Lines(string(listing)) {
		if !strings.Contains(instruction, "\tF") { // spares the pattern most of a long listing
			continue
		}
		if match := fusedInstruction.FindStringSubmatch(instruction); match != nil {
			if source := sourceLine(t, match[1], match[2]); !strings.Contains(source, "math.FMA(") {
				lines = append(lines, match[1]+":"+match[2]+": "+source)
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func sourceLine(t *testing.T, path, number string) string {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	n, _ := strconv.Atoi(number)
	return strings.TrimSpace(strings.Split(string(source), "\n")[n-1])
}

// This is long only the first time, when Go compiles its library for arm64.
func TestLongNoProductIsFusedWithASum(t *testing.T) {
	harness.Long(t)
	for _, line := range fusedLines(t, module+"fsm/...", module+"datastructs/...", module+"internal/...", module+"resp/...") {
		t.Errorf("%s\n\trounds differently on arm64: convert the product with float64()", line)
	}
}

func TestLongFusedProductsAreCaught(t *testing.T) {
	harness.Long(t)
	got := fusedLines(t, "testdata/fused.go")
	if len(got) != 4 || slices.ContainsFunc(got, func(line string) bool { return !strings.HasSuffix(line, "// fused") }) {
		t.Errorf("got:\n%s\nwant the four lines that are marked", strings.Join(got, "\n"))
	}
}
