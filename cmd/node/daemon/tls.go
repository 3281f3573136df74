package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/internal/cli/certs"
)

type tlsFlags struct {
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"This node's certificate, in PEM. Clients must then use TLS. Changes to the files take effect with no restart."`
	TLSKey  string `name:"tls-key" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSCA   string `name:"tls-ca" placeholder:"FILE" help:"The authority of the nodes' certificates. Nodes then use mutual TLS with each other."`
}

// secure wraps the listener for clients, and the peers' connections, as far as
// the flags ask. The store is nil if they ask for nothing.
func (f *tlsFlags) secure(ctx context.Context, clients *net.Listener, config *cluster.Config) (*certs.Store, error) {
	if *f == (tlsFlags{}) {
		return nil, nil
	}
	if f.TLSCert == "" || f.TLSKey == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key: 'latchkey certs' makes them")
	}
	store, err := certs.Open(certs.Files{Certificate: f.TLSCert, Key: f.TLSKey, Authority: f.TLSCA})
	if err != nil {
		return nil, fmt.Errorf("cannot use TLS: %w", err)
	}
	go store.Follow(ctx, config.Logger)
	*clients = certs.Listen(*clients, store.ForClients())
	if f.TLSCA != "" {
		config.Dial = store.DialPeers(config.Dial)
		if config.PeerListener != nil {
			config.PeerListener = certs.Listen(config.PeerListener, store.ForPeers())
		}
	}
	return store, nil
}
