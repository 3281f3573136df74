package security

import (
	"crypto/tls"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/internal/wire"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect sends a command, given as words, and checks how its reply begins.
func expect(t *testing.T, conn *realredis.Conn, command, want string) {
	t.Helper()
	if got := conn.Do(strings.Fields(command)...); !strings.HasPrefix(got.Text, want) || (want == "" && got.Type == '-') {
		t.Errorf("%s gave %s, want %s", command, got, want)
	}
}

func tool(t *testing.T, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.Command(harness.ToolBinary(t), args...)
	cmd.Env = harness.Environ()
	return harness.Run(t, cmd)
}

func makeCerts(t *testing.T, dir string, hosts ...string) string {
	t.Helper()
	if out, status := tool(t, append([]string{"certs", dir}, hosts...)...); status != 0 {
		t.Fatal(out)
	}
	return dir
}

func awaitLog(t *testing.T, node *harness.Node, text string) {
	t.Helper()
	harness.Eventually(t, node.ID+" to log "+text, func() error {
		if !strings.Contains(node.Log(), text) {
			return errors.New("it has not")
		}
		return nil
	})
}

func startWithTLS(t *testing.T, size int) (_ *harness.Cluster, certs string) {
	cluster := harness.New(t, size)
	certs = cluster.RequireTLS()
	cluster.Start()
	return cluster, certs
}

func TestAClusterWorksOverTLS(t *testing.T) {
	t.Parallel()
	cluster, certs := startWithTLS(t, 3)
	leader := cluster.Leader()
	survivor, large := cluster.Others(leader)[0], strings.Repeat("v", 1<<20)
	conn := survivor.Dial(t)
	conn.Do("SET", "large", large)

	// A wait is ended by a read deadline, which TLS must survive.
	expect(t, conn, "BLPOP jobs 0.01", "")
	leader.Kill()
	if got := conn.Do("GET", "large"); got.Text != large {
		t.Errorf("after a failover GET gave %.100s", got)
	}
	survivor.Do("RAFT.SNAPSHOT")
	cluster.Start()
	makeCerts(t, certs, "n4")
	cluster.Add("--join", survivor.PeerAddr, "--tls-cert", certs+"/n4.crt", "--tls-key", certs+"/n4.key", "--tls-ca", certs+"/ca.crt").Start()
	cluster.Converge()

	if out, status := tool(t, "status", "--addr", "rediss://"+survivor.Addr, "--tls-ca", certs+"/ca.crt"); status != 0 {
		t.Errorf("latchkey status: %s", out)
	}
	expect(t, realredis.Dial(t, "tcp", survivor.Addr), "GET large", "ERR this port needs TLS")
	for _, command := range []string{"status", "locks"} {
		if out, _ := tool(t, command, "--addr", survivor.Addr); !strings.Contains(out, "may need TLS") {
			t.Errorf("latchkey %s with no TLS: %s", command, out)
		}
	}
}

// greet opens the peer protocol, and returns all that the node says.
func greet(t *testing.T, node *harness.Node, config *tls.Config) string {
	t.Helper()
	conn := realredis.Dial(t, "tcp", node.PeerAddr).Conn
	if config != nil {
		conn = tls.Client(conn, config)
	}
	must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	frame := wire.NewFrame(0)
	frame.Text(`{"version":1,"purpose":"identity","to":"` + node.ID + `"}`)
	_, _ = conn.Write(frame.Frame()) // a refusal may come as either error
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func TestAPeerWithoutTheClustersCertificateGetsNothing(t *testing.T) {
	t.Parallel()
	cluster, certs := startWithTLS(t, 1)
	node := cluster.Nodes[0]
	presenting := func(dir string) *tls.Config {
		certificate, err := tls.LoadX509KeyPair(dir+"/n1.crt", dir+"/n1.key")
		must(t, err)
		config := cluster.TLS.Clone()
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		return config
	}
	harness.Eventually(t, "a true peer to be answered", func() error {
		if answer := greet(t, node, presenting(certs)); !strings.Contains(answer, `"from"`) {
			return errors.New("it got " + answer)
		}
		return nil
	})
	for stranger, config := range map[string]*tls.Config{
		"no TLS": nil, "no certificate": cluster.TLS, "another authority": presenting(makeCerts(t, t.TempDir(), "n1")),
	} {
		if answer := greet(t, node, config); answer != "" {
			t.Errorf("with %s the node answers %q", stranger, answer)
		}
	}
}

func TestANodeDoesNotDialAStranger(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 2)
	cluster.RequireTLS()
	other, stranger := makeCerts(t, t.TempDir(), "n2"), cluster.Nodes[1]
	stranger.Flags = append(stranger.Flags, "--tls-cert", other+"/n2.crt", "--tls-key", other+"/n2.key", "--tls-ca", other+"/ca.crt")
	stranger.Launch()
	realredis.Dial(t, "tcp", stranger.PeerAddr)
	cluster.Nodes[0].Start()
	awaitLog(t, cluster.Nodes[0], "certificate signed by unknown authority")
}

func TestCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	cluster, certs := startWithTLS(t, 1)
	node := cluster.Nodes[0]
	old := node.Dial(t)
	expect(t, old, "PING", "PONG")

	must(t, os.WriteFile(certs+"/n1.key", []byte("half written"), 0o600))
	awaitLog(t, node, "keeping the old certificates")
	expect(t, node.Dial(t), "PING", "PONG")

	makeCerts(t, certs, "n1, Renamed.Example")
	awaitLog(t, node, "loaded new certificates")
	cluster.TLS.ServerName = "renamed.example"
	expect(t, node.Dial(t), "PING", "PONG")
	expect(t, old, "PING", "PONG")
}

func TestStalledConnectionsHoldUpNobody(t *testing.T) {
	t.Parallel()
	cluster, _ := startWithTLS(t, 1)
	node := cluster.Nodes[0]
	for _, address := range []string{node.Addr, node.PeerAddr} {
		_, err := realredis.Dial(t, "tcp", address).Write([]byte{22, 3, 1}) // the start of a handshake
		must(t, err)
	}
	deaf := node.Dial(t)
	expect(t, deaf, "SUBSCRIBE news", "")
	for range 4 {
		if got := node.Do("PUBLISH", "news", strings.Repeat("m", 4<<20)); got.Text != "1" {
			t.Fatalf("PUBLISH gave %s", got)
		}
	}
	expect(t, node.Dial(t), "SET k v", "OK")
	node.Stop()
}

func TestALastRequestBeforeTheCloseIsServed(t *testing.T) {
	t.Parallel()
	cluster, _ := startWithTLS(t, 1)
	node := cluster.Nodes[0]
	cluster.TLS.MaxVersion = tls.VersionTLS12 // where a read can see the goodbye that follows its data
	conn := node.Dial(t)
	expect(t, conn, "PING", "PONG")
	node.Pause()
	conn.Send("SET", "k", "v")
	must(t, conn.Conn.(*tls.Conn).CloseWrite())
	node.Resume()
	if got := conn.Receive(); got.Text != "OK" {
		t.Errorf("SET gave %s", got)
	}
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	t.Parallel()
	certs, other := makeCerts(t, t.TempDir(), "a", "b"), makeCerts(t, t.TempDir(), "a")
	pair := []string{"--tls-cert", certs + "/a.crt", "--tls-key", certs + "/a.key"}
	everywhere := net.JoinHostPort("0.0.0.0", "0")
	for _, c := range []struct {
		want  string
		flags []string
	}{
		{"give --password-file", append(pair, "--listen", everywhere)},
		{"give --tls-cert, --tls-key and --tls-ca", []string{"--peer-listen", everywhere}},
		{"give --tls-cert, --tls-key and --tls-ca", append(pair, "--peer-listen", everywhere)},
		{"cannot listen for HTTP", []string{"--http-listen", everywhere}},
		{"needs both --tls-cert and --tls-key", []string{"--tls-ca", certs + "/ca.crt"}},
		{"are not a certificate and its key", append(pair, "--tls-key", certs+"/b.key")},
		{"has no PEM certificate", append(pair, "--tls-ca", certs+"/ca.key")},
		{"unknown authority", append(pair, "--tls-ca", other+"/ca.crt")},
	} {
		cmd := exec.Command(harness.NodeBinary(t), append([]string{"--dir", t.TempDir(), "--listen", "127.0.0.1:0"}, c.flags...)...)
		cmd.Env = harness.Environ()
		if out, status := harness.Run(t, cmd); status != 1 || !strings.Contains(out, c.want) {
			t.Errorf("%v: status %d and %q, want %q", c.flags, status, out, c.want)
		}
	}
}

func TestCertsKeepsItsAuthority(t *testing.T) {
	t.Parallel()
	dir := makeCerts(t, t.TempDir(), "a")
	before, err := os.ReadFile(dir + "/ca.crt")
	must(t, err)
	makeCerts(t, dir, "b")
	for _, host := range []string{"CA", "../a", "a:7001", ""} {
		if out, status := tool(t, "certs", dir, host); status == 0 {
			t.Errorf("host %q was accepted: %s", host, out)
		}
	}
	must(t, os.Remove(dir+"/ca.key"))
	if out, status := tool(t, "certs", dir, "c"); status == 0 || !strings.Contains(out, "ca.key") {
		t.Errorf("with no key of the authority: status %d and %s", status, out)
	}
	if after, _ := os.ReadFile(dir + "/ca.crt"); string(after) != string(before) {
		t.Error("the authority has changed")
	}
}

func TestDataAndKeysArePrivate(t *testing.T) {
	t.Parallel()
	cluster, certs := startWithTLS(t, 1)
	node := cluster.Nodes[0]
	node.Do("SET", "k", "v")
	node.Do("RAFT.SNAPSHOT")
	node.Stop()
	for _, root := range []string{node.Dir, certs} {
		must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode()&0o077 != 0 && filepath.Ext(path) != ".crt" {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			return err
		}))
	}
}
