package monitoring

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wrap has a node started by a line of shell, in which "$@" is the node's own command.
func wrap(t *testing.T, node *harness.Node, line string) {
	node.Binary = filepath.Join(t.TempDir(), "node.sh")
	script := strings.Join([]string{"#!/bin/sh", `set -- "$NODE" "$@"`, line}, "\n")
	must(t, os.WriteFile(node.Binary, []byte(script), 0o700))
	node.Env = append(node.Env, "NODE="+harness.NodeBinary(t))
}
