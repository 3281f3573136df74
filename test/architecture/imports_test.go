package architecture

import (
	"slices"
	"strings"
	"testing"
)

// layers runs from the top down, and imports point down only. A package belongs
// to the longest entry that it lies within.
var layers = []string{
	"test",
	"examples",
	"fsm/fsmtest", // test support
	"cmd/node",
	"cmd/latchkey",
	"client",
	"server",
	"cluster",
	"fsm",
	families,
	"fsm/command",
	"fsm/state",
	"fsm/shard",
	"fsm/acl",
	"fsm/script",
	"fsm/lock",
	"fsm/pubsub",
	"fsm/keyspace",
	"fsm/level",
	"datastructs",
	"resp",
	"internal",
}

// families stands for all the packages below fsm/command.
const families = "fsm/command/*"

func layerOf(pkg string) int {
	if strings.HasPrefix(pkg, "fsm/command/") {
		return slices.Index(layers, families)
	}
	found := -1
	for i, layer := range layers {
		if within(pkg, layer) && (found < 0 || len(layer) > len(layers[found])) {
			found = i
		}
	}
	return found
}

func mayImportRaft(pkg string) bool {
	return pkg == "cluster/raftx" || pkg == "cluster/peer" || within(pkg, "cluster/storage") || within(pkg, "test")
}

// objection says why one of our packages may not import a path, if it may not.
func objection(pkg, path string) string {
	imported, ours := strings.CutPrefix(path, module)
	switch {
	case layerOf(pkg) < 0:
		return "it has no place among the layers"
	case strings.HasPrefix(path, raftLibrary) && !mayImportRaft(pkg):
		return "only cluster/raftx, cluster/storage and cluster/peer know of hashicorp/raft"
	case ours && layerOf(imported) < layerOf(pkg):
		return "imports point down the layers"
	case ours && layers[layerOf(pkg)] == families && layerOf(imported) == layerOf(pkg):
		return "what families of commands share belongs in fsm/command"
	case ours && within(pkg, "datastructs") && within(imported, "resp"):
		return "data structures know nothing of Redis"
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	packages := list(t, module+"...")
	if !slices.ContainsFunc(packages, func(p listed) bool { return p.ImportPath == module+"fsm" }) {
		t.Fatal("the module's packages were not found")
	}
	for _, pkg := range packages {
		name := strings.TrimPrefix(pkg.ImportPath, module)
		for _, path := range pkg.Imports {
			if why := objection(name, path); why != "" {
				t.Errorf("%s may not import %s: %s", name, path, why)
			}
		}
	}
}

func TestWrongImportsAreCaught(t *testing.T) {
	for _, wrong := range [][2]string{
		{"fsm", module + "cluster"},
		{"fsm/keyspace", module + "fsm"},
		{"fsm/script", module + "fsm/command"},
		{"fsm/state", module + "fsm/command"},
		{"fsm/command", module + "fsm/command/hashes"},
		{"fsm/command/sets", module + "fsm/command/hashes"},
		{"cluster/storage", module + "server"},
		{"internal/wire", module + "resp"},
		{"datastructs", module + "resp"},
		{"cmd/node", module + "test/support/harness"},
		{"server", module + "fsm/fsmtest"},
		{"server", raftLibrary},
		{"cluster", raftLibrary},
		{"cluster/leader", raftLibrary},
		{"cluster/peerless", raftLibrary},
		{"cmd/node", raftLibrary + "-boltdb/v2"},
		{"util", "fmt"},
	} {
		if objection(wrong[0], wrong[1]) == "" {
			t.Errorf("%s was allowed to import %s", wrong[0], wrong[1])
		}
	}
}
