package main

import (
	"strings"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// route turns the address that a member listens on into the one that its peers dial.
type route func(address string) string

func direct(address string) string { return address }

// startCluster starts three nodes as a user would have them. The harness's own
// request timeout is longer.
func startCluster(r *run, opts options, via route) *harness.Cluster {
	cluster := harness.New(r, 3)
	var founders []string
	for _, node := range cluster.Nodes {
		founders = append(founders, node.ID+"="+via(node.PeerAddr))
	}
	for _, node := range cluster.Nodes {
		node.Flags = append([]string{"--peers", strings.Join(founders, ",")}, opts.NodeFlag...)
		node.HasDefaultTimeout = true
	}
	cluster.Start()
	return cluster
}

// nodeIn returns a node that has one of the roles of --via.
func nodeIn(cluster *harness.Cluster, role string) *harness.Node {
	if role == "leader" {
		return cluster.Leader()
	}
	return cluster.Followers()[0]
}

// term rises by one with each election.
func term(cluster *harness.Cluster) int64 { return cluster.Leader().InfoInt("raft_term") }
