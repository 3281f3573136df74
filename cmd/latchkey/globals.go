package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/cli/certs"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/cli/password"
	"github.com/latchkey-kv/latchkey/internal/cli/versionflag"
)

// globals are the flags of every subcommand: how to reach the cluster.
type globals struct {
	Addr         []string         `group:"Connection:" env:"LATCHKEY_ADDR" default:"127.0.0.1:7001,127.0.0.1:7002,127.0.0.1:7003" placeholder:"HOST:PORT" help:"Nodes of one cluster, each HOST:PORT or a redis:// or rediss:// URL. Name them all, so that any may fail. Default: ${default}."`
	User         string           `group:"Connection:" env:"LATCHKEY_USER" placeholder:"NAME" help:"The user to log in as."`
	PasswordFile string           `group:"Connection:" env:"LATCHKEY_PASSWORD_FILE" placeholder:"FILE" help:"A file with the password in it."`
	TLSCA        string           `group:"Connection:" name:"tls-ca" env:"LATCHKEY_TLS_CA" placeholder:"FILE" help:"Use TLS, and trust the authority in this PEM file."`
	Timeout      time.Duration    `group:"Connection:" env:"LATCHKEY_TIMEOUT" default:"10s" help:"How long to go on trying nodes that do not answer."`
	Version      versionflag.Flag `help:"Print the version."`

	// like, if set, has the login and the TLS for nodes that the user has not named.
	like *endpoint.Endpoint
}

// endpoints reads the flags, and the files that they name.
func (g *globals) endpoints() ([]endpoint.Endpoint, error) {
	defaults, err := g.defaults()
	if err != nil {
		return nil, err
	}
	return endpoint.ParseAll(g.Addr, defaults)
}

// defaults is what serves for an address that says nothing else.
func (g *globals) defaults() (e endpoint.Endpoint, err error) {
	if g.like != nil {
		return *g.like, nil
	}
	e.Username = g.User
	if g.PasswordFile != "" {
		if e.Password, err = password.ReadFile(g.PasswordFile); err != nil {
			return e, fmt.Errorf("--password-file: %w", err)
		}
	}
	if g.TLSCA != "" {
		authority, err := certs.ReadAuthority(g.TLSCA)
		if err != nil {
			return e, fmt.Errorf("--tls-ca: %w", err)
		}
		e.TLS = &tls.Config{RootCAs: authority}
	}
	return e, nil
}

// Validate is called by kong.
func (g *globals) Validate() error {
	if g.Timeout <= 0 {
		return fmt.Errorf("--timeout is %v: it must be above 0", g.Timeout)
	}
	if _, err := endpoint.ParseAll(g.Addr, endpoint.Endpoint{}); err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	return nil
}

// lockClient connects for lock calls. For other calls there is survey.
func (g *globals) lockClient(ctx context.Context) (*client.Client, error) {
	e, err := g.defaults()
	if err != nil {
		return nil, err
	}
	return client.Dial(ctx, client.Options{
		Addrs: g.Addr, Username: e.Username, Password: e.Password, TLSConfig: e.TLS, Timeout: g.Timeout,
	})
}
