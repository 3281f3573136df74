package rig

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const nodePackage = "test/fault/cmd/node"

// Patch is a change to the node's source, for one build.
type Patch struct {
	// File is relative to the checkout, and must have Old exactly once.
	File, Old, New string
}

// built has the path of each variant of a program that this process has built.
var built sync.Map

// Build returns the path of the node that the options ask for.
func Build(t harness.T, options Options) string {
	t.Helper()
	return BuildPatched(t, "fault-node", nodePackage, options.Patches)
}

// BuildPatched builds a program of this checkout with patches, and returns its path.
func BuildPatched(t harness.T, name, pkg string, patches []Patch) string {
	t.Helper()
	if len(patches) > 0 {
		name += fmt.Sprintf("-%08x", crc32.ChecksumIEEE(fmt.Append(nil, patches)))
	}
	if path, done := built.Load(name); done {
		return path.(string)
	}
	o := overlay{t: t, root: harness.Root(t), dir: t.TempDir(), Replace: map[string]string{}}
	for _, patch := range patches {
		o.patch(filepath.Join(o.root, patch.File), patch.Old, patch.New)
	}
	description, _ := json.Marshal(o) // plain data
	path := harness.Build(t, name, "./"+pkg, "-overlay", o.write("overlay.json", string(description)))
	built.Store(name, path)
	return path
}

// overlay is the argument of go build -overlay: files to read in place of others.
type overlay struct {
	t         harness.T
	root, dir string
	Replace   map[string]string
}

func (o overlay) patch(path, old, replacement string) {
	current, patched := o.Replace[path]
	if !patched {
		current = path
		o.Replace[path] = filepath.Join(o.dir, strconv.Itoa(len(o.Replace))+".go")
	}
	source, err := os.ReadFile(current)
	if err != nil {
		o.t.Fatalf("%v", err)
	}
	if count := strings.Count(string(source), old); count != 1 {
		o.t.Fatalf("a patch needs %q once in %s, and it is there %d times", old, path, count)
	}
	o.write(filepath.Base(o.Replace[path]), strings.Replace(string(source), old, replacement, 1))
}

func (o overlay) write(name, content string) (path string) {
	path = filepath.Join(o.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		o.t.Fatalf("%v", err)
	}
	return path
}
