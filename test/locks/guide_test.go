package locks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/server"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const guidePage = "locks.md"

// invoices runs a recipe on a node of its own, in place of the script's three.
func invoices(t *testing.T, language string, command func(code string) *exec.Cmd) {
	t.Helper()
	cluster := harness.Start(t, 1)
	node := cluster.Nodes[0]
	node.Do("SET", "invoices:last", "41")
	code := onCluster(recipes(t, guidePage, language), cluster)
	output, err := command(code).CombinedOutput() // not bounded by Patience, since it may compile
	if err != nil || string(output) != "invoice 42\n" {
		t.Fatalf("%v: %s", err, output)
	}
	want(t, node.Do("LOCK.INFO", "invoices"), "(nil)")
}

func TestThePythonRecipe(t *testing.T) {
	t.Parallel()
	invoices(t, "python", func(code string) *exec.Cmd { return withPackage(t, code) })
}

func TestTheNodeRecipe(t *testing.T) {
	t.Parallel()
	source := filepath.Join(harness.Root(t), "sdk", "node")
	need(t, []string{"node"}, "-e", "require.resolve('typescript', {paths: [process.argv[1]]})", source)
	// A package can import itself by its name. It is built apart, since other tests use the checkout's build.
	const script = `cp "$1/package.json" . && ln -s "$1/node_modules" . &&
		node_modules/.bin/tsc --project "$1" --noCheck --outDir dist && node --input-type=module -e "$2"`
	invoices(t, "js", func(code string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", script, "sh", source, code)
		cmd.Dir = t.TempDir()
		return cmd
	})
}

func TestTheGoRecipe(t *testing.T) {
	t.Parallel()
	invoices(t, "go", func(code string) *exec.Cmd {
		path := filepath.Join(t.TempDir(), "main.go")
		if err := os.WriteFile(path, []byte(code), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("go", "run", path)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		return cmd
	})
}

func TestTheRedisCLIRecipe(t *testing.T) {
	t.Parallel()
	cli := need(t, []string{"redis-cli"}, "--version")
	session := recipes(t, guidePage, "console")
	shown := regexp.MustCompile(`\d{16}`).FindString(session)
	token := shown
	for i, exchange := range strings.Split(session, "> ")[1:] {
		request, reply, _ := strings.Cut(exchange, "\n")
		cmd := exec.Command(cli, "--no-raw", "-h", "127.0.0.1", "-p", fmt.Sprint(shared.Port))
		cmd.Stdin = strings.NewReader(strings.ReplaceAll(request, shown, token) + "\n")
		output, _ := harness.Run(t, cmd)
		if i == 0 {
			token = regexp.MustCompile(`\d+`).FindString(output)
		}
		got, _, _ := strings.Cut(output, "\n") // a slow call's time follows
		want(t, got+"\n", strings.ReplaceAll(reply, shown, token))
	}
}

func TestTheShellRecipes(t *testing.T) {
	t.Parallel()
	script := regexp.MustCompile(`--addr \S+`).ReplaceAllString(recipes(t, guidePage, "sh"), "--addr "+shared.Addr)
	setUp, printed := "set -e; hostname() { echo here; }; echo stale >report.99\n", ""
	for _, job := range regexp.MustCompile(`\./(\w+)\.sh`).FindAllStringSubmatch(script, -1) {
		setUp += fmt.Sprintf("echo 'echo %s' >%s; chmod +x %[2]s\n", job[1], job[0])
		printed += job[1] + "\n"
	}
	output, status := start(t, setUp+script).end()
	want(t, fmt.Sprint(output, status), printed+"0")
}

func TestTheSQLRecipeRefusesAPausedHolder(t *testing.T) {
	t.Parallel()
	python := need(t, []string{"python3", "/usr/bin/python3"}, "-c", "import sqlite3")
	output, _ := harness.Run(t, exec.Command(python, "-c", `
import sqlite3, sys
column, claim, read, write = sys.argv[1].splitlines()
db = sqlite3.connect(":memory:")
db.executescript("CREATE TABLE accounts (id, balance); INSERT INTO accounts VALUES (1, 0);" + column)
for statement, token in (claim, 33), (claim, 34), (write, 33), (write, 34), (write, 33), (claim, 33):
    print(db.execute(statement, {"token": token, "balance": token}).rowcount, end=" ")
print(db.execute(read).fetchone()[0])`, recipes(t, guidePage, "sql")))
	want(t, output, "1 1 0 1 0 0 34\n")
}

func TestTheGuideHasEveryLockCommandAndOption(t *testing.T) {
	t.Parallel()
	guide, found := page(t, guidePage), 0
	for _, spec := range server.Table().Rows() {
		if spec.Group != "lock" {
			continue
		}
		found++
		row := regexp.MustCompile("(?m)^\\| `" + strings.ToUpper(spec.Name) + " .*").FindString(guide)
		if row == "" {
			t.Errorf("%s has no row", spec.Name)
		}
		for _, option := range regexp.MustCompile(`[A-Z]+`).FindAllString(spec.Syntax, -1) {
			if !strings.Contains(row, option) && !strings.Contains(row, "the same options") {
				t.Errorf("the row of %s lacks %s", spec.Name, option)
			}
		}
	}
	want(t, strings.Count(guide, "\n| `LOCK."), fmt.Sprint(found))
}
