// Package identity says which node of which cluster a data directory is, and
// holds the rules by which nodes found a cluster and recognise each other.
//
// Raft is safe only if a node remembers its votes and its log. A node whose disk
// was wiped remembers neither, so it must never take part under its old name.
// To tell it from a new one, every directory draws a nonce, and a cluster is
// founded only when all its founders are blank and have each other's nonces.
package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

// Identity is what a node stores about itself, and shows to its peers.
type Identity struct {
	Node  string `json:"node"`
	Nonce string `json:"nonce"`
	// Founders names, in order, the nodes that found the cluster.
	Founders []string `json:"founders"`
	// Cluster and Nonces, which are the founders', are empty until the cluster is founded.
	Cluster string            `json:"cluster,omitempty"`
	Nonces  map[string]string `json:"roster,omitempty"`
	// Joined is a log index from which on the node is a member. It is 0 for a founder.
	Joined uint64 `json:"joined,omitempty"`
	// RaisedTo is the cluster's level, as far as the node knows. It is left out at level
	// 1, whose release would take another field for damage.
	RaisedTo level.Level `json:"level,omitempty"`
}

// Level returns the level that the cluster is known to have reached.
func (id Identity) Level() level.Level { return max(id.RaisedTo, level.First) }

// At returns the identity of a node that knows its cluster to have reached a level.
func (id Identity) At(reached level.Level) Identity {
	if reached > id.Level() {
		id.RaisedTo = reached
	}
	return id
}

// New returns the identity of a blank directory.
func New(node string) Identity { return Identity{Node: node, Nonce: rand.Text()} }

// IsBlank reports whether the node is in no cluster yet.
func (id Identity) IsBlank() bool { return id.Cluster == "" }

// Admit returns an error unless other is another node of the same cluster.
func (id Identity) Admit(other Identity) error {
	switch {
	case id.IsBlank():
		return fmt.Errorf("node %q is still waiting for its cluster to be founded", id.Node)
	case other.Cluster != id.Cluster:
		return fmt.Errorf("node %q is of cluster %q, but node %q is of cluster %q", other.Node, other.Cluster, id.Node, id.Cluster)
	case other.Node == id.Node:
		return fmt.Errorf("two nodes have the id %q", id.Node)
	}
	return nil
}

// Recognise is Admit for a node that must have the directory with a nonce.
func (id Identity) Recognise(other Identity, nonce string) error {
	err := id.Admit(other)
	if err == nil && other.Nonce != nonce {
		err = fmt.Errorf("node %q does not have the data directory that it joined cluster %q with", other.Node, id.Cluster)
	}
	return err
}

// Join returns the identity of a blank node that has become a member of another
// node's cluster by the entry at an index.
func (id Identity) Join(member Identity, index uint64) Identity {
	id.Cluster, id.Nonces, id.Founders, id.Joined = member.Cluster, member.Nonces, member.Founders, index
	return id.At(member.Level())
}

// Alone returns the node's identity as the only founder of a new cluster.
func (id Identity) Alone() Identity {
	id.Founders, id.Nonces = []string{id.Node}, map[string]string{id.Node: id.Nonce}
	id.Cluster = clusterID(map[string]string{id.Node: rand.Text()})
	return id
}

// Found returns the identity that a blank node takes on, given the answers of
// the other founders and a level that all can follow. It is still blank if some must
// yet be heard from.
func (id Identity) Found(answers []Identity, agreed level.Level) (Identity, error) {
	nonces := map[string]string{id.Node: id.Nonce}
	for _, other := range answers {
		if !other.IsBlank() {
			return id.follow(other)
		}
		if !slices.Equal(other.Founders, id.Founders) {
			return id, fmt.Errorf("--peers names %s here, but %s on node %q: it must be the same on every founder",
				strings.Join(id.Founders, ", "), strings.Join(other.Founders, ", "), other.Node)
		}
		nonces[other.Node] = other.Nonce
	}
	if slices.Equal(slices.Sorted(maps.Keys(nonces)), id.Founders) {
		id.Cluster, id.Nonces = clusterID(nonces), nonces
		return id.At(agreed), nil
	}
	return id, nil
}

// follow joins the cluster that a quicker founder has recorded.
func (id Identity) follow(other Identity) (Identity, error) {
	switch nonce, known := other.Nonces[id.Node]; {
	case !known:
		return id, fmt.Errorf("node %q is in cluster %s, which has no member %q: check --id and --peers, or give --join", other.Node, other.Cluster, id.Node)
	case nonce != id.Nonce:
		return id, fmt.Errorf("cluster %s already has a node %q, with another data directory than this one. "+
			"If that node is running, or --dir is wrong, correct --id or --dir. "+
			"If its data is lost, so are its votes, and it may not rejoin under that id: %s", other.Cluster, id.Node, HowToRejoin)
	}
	return id.Join(other, 0), nil
}

// HowToRejoin is the remedy for a node that has lost its data.
const HowToRejoin = `see "A node has lost its data" in docs/operations.md`

// clusterID is random because the nonces are, and every founder derives the same.
func clusterID(nonces map[string]string) string {
	hash := sha256.New()
	for _, node := range slices.Sorted(maps.Keys(nonces)) {
		fmt.Fprintf(hash, "%q %q\n", node, nonces[node])
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
