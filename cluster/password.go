package cluster

import "github.com/latchkey-kv/latchkey/cluster/peer"

// peerPasswords holds back the replicated passwords until the replica has caught up
// after its start, as one that it has only replayed may since have been removed.
func (n *Node) peerPasswords() peer.Passwords {
	passwords := n.config.PeerPasswords
	if replicated := passwords.Others; replicated != nil {
		passwords.Others = func() []string {
			if n.proposer.currentIncarnation() == 0 {
				return nil
			}
			return replicated()
		}
	}
	return passwords
}
