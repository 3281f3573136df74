package harness

import (
	"crypto/tls"
	"net"
	"os/exec"
	"path/filepath"

	"github.com/latchkey-kv/latchkey/internal/cli/certs"
)

// RequireTLS gives the nodes certificates at their next start, and the harness's
// connections then use TLS. It returns the folder, in which 'latchkey certs' has
// taken each node's id for its host.
func (c *Cluster) RequireTLS() (dir string) {
	c.t.Helper()
	dir = filepath.Join(c.dir, "certs")
	args, authority := []string{"certs", dir}, filepath.Join(dir, "ca.crt")
	for _, node := range c.Nodes {
		args = append(args, node.ID)
		own := filepath.Join(dir, node.ID)
		node.Flags = append(node.Flags, "--tls-cert", own+".crt", "--tls-key", own+".key", "--tls-ca", authority)
	}
	if out, status := Run(c.t, exec.Command(ToolBinary(c.t), args...)); status != 0 {
		c.t.Fatalf("latchkey certs: %s", out)
	}
	roots, err := certs.ReadAuthority(authority)
	if err != nil {
		c.t.Fatalf("%v", err)
	}
	c.TLS = &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
	return dir
}

// secure wraps a connection in TLS if the cluster needs that.
func (c *Cluster) secure(conn net.Conn) net.Conn {
	if c.TLS == nil {
		return conn
	}
	return tls.Client(conn, c.TLS)
}
