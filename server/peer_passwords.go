package server

import "github.com/latchkey-kv/latchkey/cluster/peer"

// PeerPasswords returns the hashes of the default user's passwords, by which nodes
// know each other. While the file's is being changed, the new one is among the others.
func (s *Server) PeerPasswords() peer.Passwords {
	return peer.Passwords{Own: string(s.filePassword), Others: func() (hashes []string) {
		for _, hash := range s.users.Load().Default().Passwords {
			hashes = append(hashes, string(hash))
		}
		return hashes
	}}
}
