package locks

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// page returns the text of a file in docs.
func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(t), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// blocks returns each of a page's pieces of code in a language.
func blocks(t *testing.T, name, language string) (code []string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page(t, name), -1) {
		code = append(code, block[1])
	}
	if code == nil {
		t.Fatalf("%s has no %s", name, language)
	}
	return code
}

// recipes is blocks as one text.
func recipes(t *testing.T, name, language string) string {
	t.Helper()
	return strings.Join(blocks(t, name, language), "")
}

// onCluster puts a cluster's ports in place of those of scripts/cluster.sh.
func onCluster(code string, cluster *harness.Cluster) string {
	return regexp.MustCompile(`\b700[123]\b`).ReplaceAllStringFunc(code, func(port string) string {
		return fmt.Sprint(cluster.Nodes[int(port[3]-'1')%len(cluster.Nodes)].Port)
	})
}

// need returns the first of some programs that succeeds with the arguments.
func need(t *testing.T, programs []string, args ...string) string {
	t.Helper()
	for _, program := range programs {
		if exec.Command(program, args...).Run() == nil {
			return program
		}
	}
	realredis.Missing(t, fmt.Sprint(programs[0], " ", args))
	return ""
}

// withPackage runs Python code that can import this checkout's package.
func withPackage(t *testing.T, code string, args ...string) *exec.Cmd {
	t.Helper()
	python := need(t, []string{"python3", "/usr/bin/python3"}, "-c", "import redis.asyncio, sys; assert sys.version_info >= (3, 11)")
	cmd := exec.Command(python, append([]string{"-u", "-c", code}, args...)...)
	cmd.Env = harness.Environ("PYTHONPATH=" + filepath.Join(harness.Root(t), "sdk", "python", "src"))
	return cmd
}
