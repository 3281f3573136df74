package sdk

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

var _ = register("node", func(t *testing.T) *exec.Cmd {
	source := nodeSource(t)
	nodeBuild.Do(func() {
		tsc := exec.Command(filepath.Join(source, "node_modules", ".bin", "tsc"), "--project", source, "--noCheck")
		nodeBuild.output, nodeBuild.err = tsc.CombinedOutput()
	})
	if nodeBuild.err != nil {
		t.Fatalf("compiling the Node package: %v\n%s", nodeBuild.err, nodeBuild.output)
	}
	return exec.Command("node", filepath.Join(source, "test", "driver.js"))
})

// nodeBuild compiles the package for all of its drivers.
var nodeBuild struct {
	sync.Once
	output []byte
	err    error
}

// nodeSource returns the folder of the Node package, if its tools are installed.
func nodeSource(t *testing.T) string {
	t.Helper()
	source := filepath.Join(harness.Root(t), "sdk", "node")
	if _, err := exec.LookPath("npm"); err != nil {
		realredis.Missing(t, "npm")
	}
	if _, err := os.Stat(filepath.Join(source, "node_modules", "typescript")); err != nil {
		realredis.Missing(t, "what 'sdk/node/check.sh install' installs")
	}
	return source
}

// installNodePackage builds the tarball, and returns a project that has it and a copy of its tests.
// It builds in a copy of the source, so as not to disturb the drivers that are running.
func installNodePackage(t *testing.T) (project string) {
	t.Helper()
	const script = `set -e
		mkdir build project
		ln -s "$SOURCE/node_modules" build/
		(cd "$SOURCE" && cp -R src package.json tsconfig.json README.md LICENSE "$OLDPWD/build")
		(cd build && npm pack)
		cd project
		echo '{"type": "module"}' >package.json
		npm install --prefer-offline --no-audit --no-fund ../build/latchkey-0.1.0.tgz
		cp -R "$SOURCE/test" .`
	dir := t.TempDir()
	runStep(t, dir, []string{"SOURCE=" + nodeSource(t)}, "sh", "-c", script)
	return filepath.Join(dir, "project")
}

func TestLongTheNodePackage(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	project := installNodePackage(t)

	t.Run("tests", func(t *testing.T) {
		const password = "open sesame"
		secure, authority := startSecureNode(t, password)
		env := []string{
			"TEST_ADDR=" + harness.Start(t, 1).Nodes[0].Addr,
			"TEST_SECURE_ADDR=" + secure.Addr, "TEST_CA=" + authority, "TEST_PASSWORD=" + password,
		}
		t.Log(runStep(t, project, env, "sh", "-c", "node --test --test-reporter=spec --test-timeout=240000 test/*.test.js"))
	})

	for _, page := range []string{"docs/node.md", "sdk/node/README.md"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			code, printed := nodeExamples(t, page)
			for i, addr := range harness.Start(t, 3).Addrs() {
				code = strings.ReplaceAll(code, fmt.Sprintf(`"127.0.0.1:%d"`, 7001+i), `"`+addr+`"`)
			}
			if output := runStep(t, project, nil, "node", "--input-type=module", "-e", code); output != printed {
				t.Errorf("the examples printed\n%s\nand their comments say\n%s", output, printed)
			}
		})
	}
}

// nodeExamples returns a page's examples as one program, and what their comments say that they print.
func nodeExamples(t *testing.T, page string) (code, printed string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```js\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		code += block[1]
	}
	for _, line := range regexp.MustCompile(`console\.log\(.*; // (.*\n)`).FindAllStringSubmatch(code, -1) {
		printed += line[1]
	}
	if printed == "" {
		t.Fatalf("%s has no example that prints", page)
	}
	const closing = "await client.close();\n"
	return strings.Replace(code, closing, "", 1) + closing, printed
}
