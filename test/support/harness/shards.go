package harness

import (
	"os/exec"
	"path/filepath"
	"strings"
)

// Shards is some clusters that are, or are to become, the shards of one deployment.
// The tool is given the addresses of the first.
type Shards []*Cluster

// StartClusters starts clusters of some sizes, none of which is a shard yet.
func StartClusters(t T, sizes ...int) Shards {
	t.Helper()
	var s Shards
	for _, size := range sizes {
		s = append(s, Start(t, size))
	}
	return s
}

// Join makes the clusters shards. The first has all the slots.
func (s Shards) Join() {
	s[0].t.Helper()
	s.Must("shard", "init")
	for _, cluster := range s[1:] {
		s.Must("shard", "add", cluster.Up()[0].Addr)
	}
}

// Command returns a call of the tool.
func (s Shards) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(ToolBinary(s[0].t), args...)
	cmd.Env = Environ("LATCHKEY_ADDR="+strings.Join(s[0].Addrs(), ","), "LATCHKEY_TIMEOUT="+Patience.String())
	if s[0].password != "" {
		cmd.Env = append(cmd.Env, "LATCHKEY_PASSWORD_FILE="+filepath.Join(s[0].dir, "password"))
	}
	if s[0].TLS != nil {
		cmd.Env = append(cmd.Env, "LATCHKEY_TLS_CA="+filepath.Join(s[0].dir, "certs", "ca.crt"))
	}
	return cmd
}

// Must runs the tool and returns what it printed. A failure ends the test.
func (s Shards) Must(args ...string) string {
	t := s[0].t
	t.Helper()
	out, status := Run(t, s.Command(args...))
	if status != 0 {
		t.Fatalf("latchkey %s: status %d:\n%s", strings.Join(args, " "), status, out)
	}
	return out
}
