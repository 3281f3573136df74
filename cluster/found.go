package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
)

// waitingReportInterval is how often a founder says whom it is waiting for.
const waitingReportInterval = 5 * time.Second

func (n *Node) loadIdentity() error {
	id := n.dir.Identity
	founders := slices.Sorted(maps.Keys(n.config.Peers))
	if id.IsBlank() {
		if id.Founders = founders; !slices.Contains(founders, id.Node) {
			return fmt.Errorf("--peers must name this node, %q, too: it has %s", id.Node, strings.Join(founders, ", "))
		}
	} else if strangers := slices.DeleteFunc(founders, func(node string) bool { return id.Roster[node] != "" }); len(strangers) > 0 {
		n.config.Logger.Warn("--peers cannot add members to a cluster that exists", "ignored", strings.Join(strangers, ", "))
	}
	n.identity.Store(&id)
	return nil
}

// found returns once the directory belongs to a cluster, or the node is closed.
func (n *Node) found() error {
	id, reported := *n.identity.Load(), time.Now()
	if !id.IsBlank() {
		return nil
	}
	for {
		answers, silent, err := n.askFounders(id.Founders)
		if err == nil {
			id, err = id.Found(answers)
		}
		if err != nil {
			return err
		}
		if !id.IsBlank() {
			break
		}
		if time.Since(reported) > waitingReportInterval {
			reported = time.Now()
			n.config.Logger.Warn("a new cluster is founded only once all its founders are up", "waiting", silent)
		}
		if !sleep(n.ctx, peer.RedialInterval) {
			return nil
		}
	}
	var members raft.Configuration
	for _, node := range id.Founders {
		address, given := n.config.Peers[node]
		if !given {
			return fmt.Errorf("--peers lacks %q, a founder of cluster %s", node, id.Cluster)
		}
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(node), Address: raft.ServerAddress(address)})
	}
	if err := n.dir.Found(id, members, n.config.Fatal); err != nil {
		return fmt.Errorf("founding the cluster in %s: %w", n.config.Dir, err)
	}
	n.identity.Store(&id)
	return nil
}

// askFounders returns the other founders' answers, and why some gave none.
func (n *Node) askFounders(founders []string) (answers []identity.Identity, silent, _ error) {
	for _, node := range founders {
		if node == n.config.ID {
			continue
		}
		answer, err := n.mesh.Identify(node)
		if refused := new(peer.RefusedError); errors.As(err, &refused) {
			return nil, nil, fmt.Errorf("check --peers: %w", err)
		} else if err != nil {
			silent = errors.Join(silent, fmt.Errorf("%s: %w", node, err))
		} else {
			answers = append(answers, answer)
		}
	}
	return answers, silent, nil
}
