// Package cluster replicates the state machine. It knows nothing of client connections.
//
// A [Node] opens its parts and wires them together, and each part is a package:
//
//	proposer   takes this node's writes to the leader, until they are applied here
//	reader     gets a read index for this node's reads
//	replica    applies committed entries, and answers this node's own
//	leader     the jobs of a term that this node leads
//	master     the node that Sentinel clients are sent to
//	contact    how long this node has been unable to serve
//	admission  founding, joining, and keeping old copies of directories out
//	raftx      hashicorp/raft, with every workaround for it
//	failover   agreeing that the leader is gone, and on who stands first
//	members    the configuration, and the links to the members
//	clock      the cluster's logical time
//	peer       the protocol between nodes
//	storage    the data directory
//	identity   which node of which cluster a directory is
//
// docs/architecture.md shows how they work together.
package cluster
