package cluster

const (
	// fixedDescriptors covers the standard streams, the listeners, the stores, and the
	// snapshots that are being written, sent or removed.
	fixedDescriptors = 32
	// peerDescriptors covers the links and the calls to and from one member.
	peerDescriptors = 12
	// plannedMembers is the least size of cluster for which descriptors are kept.
	plannedMembers = 5
	// segmentStep is how many of the log's files are planned for at a time.
	segmentStep = 32
)

// Descriptors returns how many files and sockets the node needs for itself, with room
// for its log to grow and for members to join.
func (n *Node) Descriptors() int {
	segments := 0
	if c := n.core.Load(); c != nil {
		segments = c.stores.Log.OpenFiles()
	}
	return fixedDescriptors + peerDescriptors*max(len(n.roster()), plannedMembers) + (segments/segmentStep+2)*segmentStep
}
