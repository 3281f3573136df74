package certs

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

// closePatience is how long Close waits for room to say goodbye. crypto/tls
// would wait five seconds for a peer that has stopped reading.
const closePatience = 50 * time.Millisecond

// DialFunc opens a connection to HOST:PORT.
type DialFunc = func(ctx context.Context, address string) (net.Conn, error)

// ForClients returns the settings of a server that asks for no certificate.
func (s *Store) ForClients() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return &s.current.Load().certificate, nil
	}}
}

// ForPeers returns the settings of a server that takes only those who have a
// certificate from the authority.
func (s *Store) ForPeers() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.mutual(), nil }}
}

func (s *Store) mutual() *tls.Config {
	b := s.current.Load()
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{b.certificate},
		RootCAs:      b.authority,
		ClientCAs:    b.authority,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		// Each connection is checked against the authority as it is now.
		SessionTicketsDisabled: true,
	}
}

// DialPeers wraps dial in mutual TLS. The peer's certificate must name the host
// that was dialled.
func (s *Store) DialPeers(dial DialFunc) DialFunc {
	return func(ctx context.Context, address string) (net.Conn, error) {
		socket, err := dial(ctx, address)
		if err != nil {
			return nil, err
		}
		config := s.mutual()
		config.ServerName, _, _ = net.SplitHostPort(address) // it has just been dialled
		secured := conn{tls.Client(socket, config)}
		if err := secured.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, err
		}
		return secured, nil
	}
}

// Listen wraps a listener in TLS. Accept does not wait for the handshake, which
// comes with the connection's first use, or with its HandshakeContext.
func Listen(inner net.Listener, config *tls.Config) net.Listener { return listener{inner, config} }

type listener struct {
	net.Listener
	config *tls.Config
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn{tls.Server(socket, l.config)}, nil
}

// conn is a TLS connection that closes promptly.
type conn struct{ *tls.Conn }

func (c conn) Close() error {
	defer time.AfterFunc(closePatience, func() { c.NetConn().Close() }).Stop()
	return c.Conn.Close()
}
