// Package security tests, on real processes, that only those who should can use
// a cluster: passwords, users and their rights, and TLS.
package security
