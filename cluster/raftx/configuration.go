package raftx

import (
	"strings"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/members"
)

// addressOf returns NONCE@HOST:PORT. To Raft an address is only a label, and with this one
// the log itself says which data directory a name stands for.
func addressOf(m members.Member) raft.ServerAddress {
	return raft.ServerAddress(m.Nonce + "@" + m.Address)
}

func decode(configuration raft.Configuration) members.Configuration {
	all := make(members.Configuration, len(configuration.Servers))
	for i, server := range configuration.Servers {
		nonce, address, _ := strings.Cut(string(server.Address), "@")
		all[i] = members.Member{ID: string(server.ID), Nonce: nonce, Address: address, Voter: server.Suffrage == raft.Voter}
	}
	return all
}

// Founding returns the configuration with which a new log begins. Every founder is a voter.
func Founding(founders members.Configuration) (configuration raft.Configuration) {
	for _, m := range founders {
		configuration.Servers = append(configuration.Servers, raft.Server{ID: raft.ServerID(m.ID), Address: addressOf(m)})
	}
	return configuration
}
