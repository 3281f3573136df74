// Package endpoint reads a node's address as users give it, and what the node says
// of itself, for the client and the tool alike.
package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// anyPassword logs in a user who has none. Given no password, go-redis does not log in, and so acts as the default user.
const anyPassword = " "

// Endpoint is all that it takes to talk to one node.
type Endpoint struct {
	// Addr is HOST:PORT, and safe to print.
	Addr               string
	Username, Password string
	DB                 int
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Dialer is nil for a net.Dialer.
	Dialer func(ctx context.Context, network, addr string) (net.Conn, error)
}

// ParseAll reads addresses, each HOST:PORT or a redis:// or rediss:// URL. What
// one leaves out comes from defaults.
func ParseAll(addrs []string, defaults Endpoint) ([]Endpoint, error) {
	if len(addrs) == 0 {
		return nil, errors.New("no address was given: expected at least one HOST:PORT")
	}
	endpoints := make([]Endpoint, len(addrs))
	for i, addr := range addrs {
		e, err := parse(strings.TrimSpace(addr), defaults)
		if err != nil {
			return nil, fmt.Errorf("address %d%s: %w", i+1, quoteIfSafe(addr), err)
		}
		if endpoints[i] = e; e.DB != endpoints[0].DB {
			return nil, fmt.Errorf("%s is given with database %d and %s with %d: expected the same for all", endpoints[0].Addr, endpoints[0].DB, e.Addr, e.DB)
		}
	}
	return endpoints, nil
}

func parse(addr string, defaults Endpoint) (Endpoint, error) {
	e := defaults
	scheme, _, isURL := strings.Cut(strings.ToLower(addr), "://")
	switch {
	case !isURL:
		e.Addr = addr
	case scheme != "redis" && scheme != "rediss":
		return e, errors.New("expected HOST:PORT, or a URL that starts with redis:// or rediss://")
	case strings.ContainsAny(addr, "?#"):
		return e, errors.New("a URL takes no options here, and ? or # in a password must be written %3F or %23")
	default:
		// The parser's own error is left out, since it repeats the password.
		url, err := redis.ParseURL(addr)
		if err != nil {
			return e, errors.New("expected redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], with punctuation in the password percent-encoded")
		}
		e = Endpoint{
			Addr: url.Addr, DB: url.DB,
			Username: cmp.Or(url.Username, defaults.Username), Password: cmp.Or(url.Password, defaults.Password),
		}
		if url.TLSConfig != nil {
			e.TLS = cmp.Or(defaults.TLS, &tls.Config{})
		}
	}
	if e.Username != "" {
		e.Password = cmp.Or(e.Password, anyPassword)
	}
	_, port, _ := net.SplitHostPort(e.Addr)
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || strings.ContainsAny(e.Addr, "@, ") {
		return e, errors.New("expected HOST:PORT, with a port from 1 to 65535")
	}
	return e, nil
}

// quoteIfSafe leaves out an address that may have a password in it, or part of one.
func quoteIfSafe(addr string) string {
	if strings.ContainsAny(addr, "@/") {
		return ""
	}
	return fmt.Sprintf(" (%q)", addr)
}
