// Package certs is TLS for the node and the tool: it issues certificates, reads
// them from files, follows those files as they change, and wraps connections.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// checkInterval is how often the files are read again.
const checkInterval = time.Second

// Files names PEM files. Authority is empty if peers are not to be checked.
type Files struct{ Certificate, Key, Authority string }

// Store holds the last content of some Files that made sense. A connection keeps
// what it began with.
type Store struct {
	files   Files
	current atomic.Pointer[bundle]
}

type bundle struct {
	source      []byte // all the files, to tell when one has changed
	certificate tls.Certificate
	authority   *x509.CertPool
}

// Open reads the files.
func Open(files Files) (*Store, error) {
	s := &Store{files: files}
	_, err := s.reload()
	return s, err
}

// Follow takes up changes to the files until ctx ends. It polls, since files are
// replaced in many ways, and by programs that know nothing of this one.
func (s *Store) Follow(ctx context.Context, logger hclog.Logger) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	for complaint := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		switch changed, err := s.reload(); {
		case err == nil:
			if complaint = ""; changed {
				logger.Info("loaded new certificates", "expires", s.Expiry().Format(time.RFC3339))
			}
		case err.Error() != complaint:
			complaint = err.Error()
			logger.Warn("keeping the old certificates", "reason", err)
		}
	}
}

// Expiry returns when the certificate in use runs out.
func (s *Store) Expiry() time.Time { return s.current.Load().certificate.Leaf.NotAfter }

func (s *Store) reload() (changed bool, err error) {
	var contents [3][]byte
	for i, path := range []string{s.files.Certificate, s.files.Key, s.files.Authority} {
		if path != "" {
			if contents[i], err = readPEM(path); err != nil {
				return false, err
			}
		}
	}
	next := &bundle{source: bytes.Join(contents[:], nil)}
	if old := s.current.Load(); old != nil && bytes.Equal(old.source, next.source) {
		return false, nil
	}
	if next.certificate, err = tls.X509KeyPair(contents[0], contents[1]); err != nil {
		return false, fmt.Errorf("%s and %s are not a certificate and its key: %w", s.files.Certificate, s.files.Key, err)
	}
	if s.files.Authority != "" {
		if next.authority, err = parseAuthority(s.files.Authority, contents[2]); err != nil {
			return false, err
		}
		if err := next.checkAsPeer(); err != nil {
			return false, fmt.Errorf("nodes that trust %s would refuse %s: %w", s.files.Authority, s.files.Certificate, err)
		}
	}
	s.current.Store(next)
	return true, nil
}

// checkAsPeer finds out now what the other nodes would find out at each dial.
func (b *bundle) checkAsPeer() error {
	options := x509.VerifyOptions{Roots: b.authority, Intermediates: x509.NewCertPool()}
	for _, der := range b.certificate.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(intermediate)
	}
	for _, usage := range bothEnds {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := b.certificate.Leaf.Verify(options); err != nil {
			return err
		}
	}
	return nil
}

// ReadAuthority reads a file with the certificates of one or more authorities.
func ReadAuthority(path string) (*x509.CertPool, error) {
	content, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	return parseAuthority(path, content)
}

func parseAuthority(path string, content []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s has no PEM certificate in it", path)
	}
	return pool, nil
}

// readPEM drops a byte order mark, which would hide the first block.
func readPEM(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	return bytes.TrimPrefix(content, []byte("\uFEFF")), err
}
