package daemon

import (
	"context"
	"net"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/server"
)

// Service is a node with its server. It touches nothing of the process, so a simulation
// can run many.
type Service struct {
	Node   *cluster.Node
	Server *server.Server

	config cluster.Config
	served chan error
}

// Start opens a node, and serves its clients. The server gets the node's Memory and Logger.
// Peers must prove that they know the password, unless they have certificates.
func Start(config cluster.Config, forClients server.Config, clients net.Listener, peersHaveCertificates bool) (*Service, error) {
	forClients.Memory, forClients.Logger = config.Memory, config.Logger
	s := server.New(forClients)
	config.Observer = s.Observer()
	if !peersHaveCertificates {
		config.PeerPasswords = s.PeerPasswords()
	}
	node, err := cluster.Open(config)
	if err != nil {
		return nil, err
	}
	config.Logger.Info("listening for clients", "address", clients.Addr().String(), "version", forClients.Version)
	served := make(chan error, 1)
	go func() { served <- s.Serve(node, clients) }()
	return &Service{Node: node, Server: s, config: config, served: served}, nil
}

// Wait returns when it is time to Stop: ctx has ended, the node has been removed from its
// cluster, or its listener has failed. Only the last is an error.
func (s *Service) Wait(ctx context.Context) error {
	select {
	case err := <-s.served:
		return err
	case <-ctx.Done():
	case <-s.Node.Removed():
		s.config.Logger.Warn("this node has been removed from its cluster: to join again, move its data directory aside", "dir", s.config.Dir)
	}
	return nil
}

// Stop hands the leadership over, drains the clients, and closes the node.
func (s *Service) Stop() {
	s.Node.Resign()
	s.Node.Retire(s.Server.Shutdown)
	s.Node.Close()
}
