// Package cluster replicates the state machine. With its sub-packages it is the
// only code that knows of Raft, and it knows nothing of client connections.
//
// Each part of a Node has a file:
//
//   - The proposer packs this node's writes into batches, and sends each to the
//     leader again and again until it has been applied here.
//   - The reader gathers this node's reads and gets them a read point.
//   - The replica applies committed entries, and answers this node's own.
//   - A leadership exists for one term in which this node leads. It stamps
//     entries, keeps the clock, confirms reads and sends commit notices.
//   - The witness keeps old copies of data directories out of the cluster.
//   - The transport and the compactor sit between Raft and the network and
//     the disk, and make up for what hashicorp/raft leaves to its user.
//
// docs/architecture.md shows how they work together.
package cluster
