package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"
)

const (
	authorityLife = 20 * 365 * 24 * time.Hour
	// backdating lets a host whose clock is behind use a new certificate at once.
	backdating = 24 * time.Hour
)

// bothEnds is what a node's certificate must be good for: nodes dial each other.
var bothEnds = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// NewAuthority makes an authority for one cluster.
func NewAuthority() (Pair, error) {
	return create(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Latchkey authority " + rand.Text()[:8]},
		NotAfter:              time.Now().Add(authorityLife),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		MaxPathLenZero:        true,
		BasicConstraintsValid: true,
	}, nil)
}

// Issue has an authority sign a node's certificate, for host names and IP addresses.
func Issue(authority Pair, hosts []string, life time.Duration) (Pair, error) {
	signer, err := tls.X509KeyPair(authority.Certificate, authority.Key)
	if err != nil {
		return Pair{}, err
	}
	if !signer.Leaf.IsCA {
		return Pair{}, errors.New("the certificate is not an authority's")
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Latchkey node"},
		NotAfter:    time.Now().Add(life),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: bothEnds,
	}
	// Past its authority's end it would fail with no warning from its own date.
	if template.NotAfter.After(signer.Leaf.NotAfter) {
		return Pair{}, errors.New("the authority runs out sooner than that, on " + signer.Leaf.NotAfter.Format(time.DateOnly))
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return create(template, &signer)
}

// create makes a key and its certificate, which signs itself if signer is nil.
func create(template *x509.Certificate, signer *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-backdating)
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	secret, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return Pair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}),
	}, errors.Join(signErr, keyErr)
}
