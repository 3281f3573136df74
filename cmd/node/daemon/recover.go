package daemon

import (
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/cluster"
)

const recoverHelp = `Makes a stopped node the only member of a new cluster, after a majority has been lost for good.

Writes that only the lost nodes had are gone. Choose the survivor with the highest raft_commit_index.`

const recoveredNotice = `Node %s is now the only member of cluster %s. Start it, and join blank nodes to it with --join.
Locks that were granted by the lost nodes alone are not known to it, and their holders may still be at work.
Only fencing stops them: every new token is higher than theirs.
`

func recoverCluster(args []string, environment cluster.Environment) {
	var f struct {
		Dir string `required:"" env:"LATCHKEY_DIR" help:"The survivor's data directory."`
	}
	parser := kong.Must(&f, kong.Name("latchkey-node recover"), kong.Description(recoverHelp))
	_, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	id, err := cluster.Recover(f.Dir, environment.WallClock(), func(err error) { parser.FatalIfErrorf(err) })
	parser.FatalIfErrorf(err)
	fmt.Printf(recoveredNotice, id.Node, id.Cluster)
}
