package architecture

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const raftLibrary = "github.com/hashicorp/raft"

const (
	usesRaft      = "uses more of hashicorp/raft than it takes to store and to carry its data: that belongs in cluster/raftx"
	knowsVoteKeys = "knows where Raft keeps its vote: only cluster/storage/vote.go may"
	worksRound    = "describes a workaround for Raft: that belongs in cluster/raftx"
)

// plainUses has the names that are needed to store Raft's data and to carry its calls.
var plainUses = strings.Fields(`
	LogStore SnapshotStore SnapshotSink Transport ErrLogNotFound
	Log LogType SnapshotMeta SnapshotVersion Configuration ServerID Voter
	BootstrapCluster DefaultConfig
	RPCHeader ProtocolVersion AppendEntriesRequest AppendEntriesResponse
	RequestVoteRequest RequestPreVoteRequest InstallSnapshotRequest TimeoutNowRequest`)

var workaround = regexp.MustCompile(`(?i)work(s|ed|ing)?[\s-]?a?round`)

// confinedWorkarounds finds the three signs of a workaround for hashicorp/raft that can be
// seen in source: a use of the library beyond its data, its private keys, and a comment that
// says so. The one workaround outside cluster/raftx is the vote's single write, in storeVote's file.
func confinedWorkarounds(info *types.Info, node ast.Node, parents []ast.Node) string {
	switch node := node.(type) {
	case *ast.Ident:
		used := info.Uses[node]
		isRafts := used != nil && used.Pkg() != nil && used.Pkg().Path() == raftLibrary && used.Parent() == used.Pkg().Scope()
		if isRafts && !slices.Contains(plainUses, used.Name()) {
			return usesRaft
		}
	case *ast.BasicLit:
		if text, _ := strconv.Unquote(node.Value); strings.HasPrefix(text, "LastVote") && !storesVote(info, parents[0]) {
			return knowsVoteKeys
		}
	case *ast.File:
		for _, comment := range node.Comments {
			text := strings.ToLower(comment.Text())
			if workaround.MatchString(text) && strings.Contains(text, "raft") && !strings.Contains(text, "raftx") {
				return worksRound
			}
		}
	}
	return ""
}

func storesVote(info *types.Info, file ast.Node) bool {
	return slices.ContainsFunc(file.(*ast.File).Decls, func(declared ast.Decl) bool {
		function, ok := declared.(*ast.FuncDecl)
		return ok && function.Name.Name == "storeVote" && info.Defs[function.Name].Pkg().Path() == module+"cluster/storage"
	})
}

func TestWorkaroundsForRaftAreInOnePackage(t *testing.T) {
	checkPackages(t, confinedWorkarounds, []string{module + "cmd/..."}, func(pkg string) bool {
		return within(pkg, module+"cluster") && pkg != module+"cluster/raftx"
	})
}

func TestStrayWorkaroundsAreCaught(t *testing.T) {
	checkSample(t, confinedWorkarounds, "testdata/workarounds.go")
}
