package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// waitingReportInterval is how often a blank node says what it is waiting for.
const waitingReportInterval = 5 * time.Second

func (n *Node) loadIdentity() error {
	id := n.dir.Identity
	if id.IsBlank() && n.config.Join == "" {
		if id.Founders = slices.Sorted(maps.Keys(n.config.Peers)); !slices.Contains(id.Founders, id.Node) {
			return fmt.Errorf("--peers must name this node, %q, too: it has %s", id.Node, strings.Join(id.Founders, ", "))
		}
	}
	n.identity.Store(&id)
	return n.checkLevel(id.Level())
}

// notYet is a failure to found or join a cluster that may pass.
type notYet struct{ error }

// found returns once the directory belongs to a cluster, or the node is closed.
func (n *Node) found() error {
	if !n.identity.Load().IsBlank() {
		return nil
	}
	try := n.tryFounding
	if n.config.Join != "" {
		try = func() (identity.Identity, error) { return n.tryJoining(n.config.Join, false) }
	}
	for reported := time.Now(); ; {
		id, err := try()
		if err == nil {
			return n.settle(id)
		}
		if !errors.As(err, new(notYet)) {
			return err
		}
		if time.Since(reported) > waitingReportInterval {
			reported = time.Now()
			n.config.Logger.Warn("this node is in no cluster yet", "reason", err)
		}
		if !sleep(n.ctx, peer.RedialInterval) {
			return nil
		}
	}
}

func (n *Node) tryFounding() (identity.Identity, error) {
	blank := *n.identity.Load()
	var answers []identity.Identity
	agreed := n.config.Release.Level
	n.foundersMemory = map[string]limits.Memory{}
	var silent error
	for _, node := range blank.Founders {
		if node == n.config.ID {
			continue
		}
		answer, err := n.mesh.Identify(node)
		if refused := new(peer.RefusedError); errors.As(err, &refused) {
			return blank, fmt.Errorf("check --peers: %w", err)
		} else if err != nil {
			silent = errors.Join(silent, fmt.Errorf("%s: %w", node, err))
		} else {
			answers, agreed = append(answers, answer.Identity), min(agreed, answer.MaxLevel)
			n.foundersMemory[answer.Nonce] = answer.Memory
		}
	}
	id, err := blank.Found(answers, agreed)
	if i := slices.IndexFunc(answers, func(a identity.Identity) bool { return !a.IsBlank() }); err != nil && i >= 0 {
		// It is no founder of the cluster that is there, but may be expected.
		joined, joinErr := n.tryJoining(n.config.Peers[answers[i].Node], true)
		if joinErr == nil || errors.As(joinErr, new(notYet)) {
			return joined, joinErr
		}
	}
	if err == nil && id.IsBlank() {
		err = notYet{fmt.Errorf("a new cluster is founded only once all its founders are up: %w", silent)}
	}
	return id, err
}

func (n *Node) tryJoining(address string, onlyIfReserved bool) (identity.Identity, error) {
	id, err := n.mesh.Join(address, onlyIfReserved)
	if refused := new(peer.RefusedError); err != nil && !errors.As(err, &refused) {
		return id, notYet{fmt.Errorf("joining through %s: %w", address, err)}
	} else if err != nil {
		return id, fmt.Errorf("cannot join: %w", err)
	}
	return id, nil
}

// settle records that the directory is in a cluster. A founder's log begins with
// the roster, and a joiner's is empty.
func (n *Node) settle(id identity.Identity) error {
	if err := n.checkLevel(id.Level()); err != nil {
		return err
	}
	var founders roster
	for _, node := range id.Founders {
		address, given := n.config.Peers[node]
		if id.Joined > 0 {
			break
		} else if !given {
			return fmt.Errorf("--peers lacks %q, a founder of cluster %s", node, id.Cluster)
		}
		founders = append(founders, seat{id: node, nonce: id.Roster[node], address: address})
	}
	if err := n.dir.Found(id, founders.configuration(), n.config.Fatal); err != nil {
		return fmt.Errorf("founding the cluster in %s: %w", n.config.Dir, err)
	}
	if err := n.witness.beginGeneration(id); err != nil {
		return err
	}
	n.identity.Store(&id)
	return nil
}
