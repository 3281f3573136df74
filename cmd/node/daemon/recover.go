package daemon

import (
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/cluster/raftx"
)

const recoverHelp = `Makes a stopped node the only member of a new cluster, after a majority has been lost for good.

Writes that only the lost nodes had are gone. To lose no others, run --dry-run on every survivor, and choose the one
with the highest raft_last_log_term, and among those the highest raft_last_log_index.`

const survivorNotice = `raft_cluster_id:%s
raft_node_id:%s
raft_last_log_term:%d
raft_last_log_index:%d
Nothing was changed. Recover the survivor with the highest term, and among those the highest index.
`

const recoveredNotice = `Node %s is now the only member of cluster %s. Start it, and join blank nodes to it with --join.
Locks that were granted by the lost nodes alone are not known to it, and their holders may still be at work.
Only fencing stops them: every new token is higher than theirs.
`

func recoverCluster(args []string, environment cluster.Environment) {
	var f struct {
		Dir    string `required:"" env:"LATCHKEY_DIR" help:"The survivor's data directory."`
		DryRun bool   `help:"Check the directory, print the term and the index of its last entry, and change nothing."`
	}
	parser := kong.Must(&f, kong.Name("latchkey-node recover"), kong.Description(recoverHelp))
	_, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	fatal := func(err error) { parser.FatalIfErrorf(err) }
	if f.DryRun {
		id, last, err := raftx.InspectSurvivor(environment.Disk, f.Dir, fatal)
		fatal(err)
		_, err = fmt.Printf(survivorNotice, id.Cluster, id.Node, last.Term, last.Index)
		fatal(err)
		return
	}
	id, err := raftx.Recover(environment.Disk, f.Dir, environment.WallClock(), fatal)
	fatal(err)
	fmt.Printf(recoveredNotice, id.Node, id.Cluster)
}
