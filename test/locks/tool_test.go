package locks

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/relay"
)

func (r *runner) printsJSON(status int, into any) {
	r.t.Helper()
	output, got := r.end()
	if err := json.Unmarshal([]byte(output), into); err != nil || got != status {
		r.t.Fatalf("status %d and output %q: %v", got, output, err)
	}
}

func TestLocksAndBreak(t *testing.T) {
	t.Parallel()
	c, name := dial(t, shared.Addr), t.Name()
	holder := lock(t, c, name, client.Limit(1), client.Owner("ann"), client.Note("two\nlines\x1b[2J"))
	next := queue(t, c, name, client.Limit(1), client.Owner("bob"))
	awaitClaims(t, c, name, 1, 1)

	table, _ := start(t, `latchkey locks "$LOCK*"`).end()
	pattern := fmt.Sprintf(`^LOCK +MODE +STATE +FOR +TTL +TOKEN +OWNER +NOTE
%s +semaphore\(1\) +holds +\S+s +\d+m\d+s +%d +ann +"two\\nlines\\x1b\[2J"
%[1]s +semaphore\(1\) +waits +\S+s +- +- +bob +-
$`, name, holder.Token())
	if !regexp.MustCompile(pattern).MatchString(table) {
		t.Errorf("the table is\n%s", table)
	}
	var locks []struct {
		Name, Mode       string
		Limit            int
		Holders, Waiters []struct {
			Owner string
			Token int64
		}
	}
	start(t, `latchkey locks --json "$LOCK"`).printsJSON(0, &locks)
	want(t, locks, fmt.Sprintf("[{%s semaphore 1 [{ann %d}] [{bob 0}]}]", name, holder.Token()))
	start(t, `latchkey locks --json nothing`).ends(0, "[]")

	breakHolder := fmt.Sprintf(`latchkey break "$LOCK" --token %d`, holder.Token())
	start(t, breakHolder+" --json").ends(0, `"ended": 1`)
	start(t, breakHolder).ends(1, "does not hold")
	unlock(t, receive(t, "the next grant", next))
	start(t, `latchkey break "$LOCK"`).ends(1, "nobody holds")
}

func TestStatusFindsEveryMemberAndNeedsAMajority(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	status := func(flags string) *runner {
		return launch(t, shell(t, "latchkey status "+flags, cluster.Nodes[0].Addr))
	}
	type report struct {
		Majority bool
		Members  []struct{ ID, Address, Role, Version string }
	}
	// Status has little patience, and the machine may be loaded.
	await := func(majority bool, roles string) {
		t.Helper()
		harness.Eventually(t, "the status", func() error {
			var got report
			output, exit := status("--json 2>/dev/null").end()
			_ = json.Unmarshal([]byte(output), &got)
			var found string
			for i, m := range got.Members {
				if m.ID == cluster.Nodes[i].ID && m.Address == cluster.Nodes[i].Addr && (m.Version == "") == (m.Role == "unreachable") {
					found += m.Role[:1]
				}
			}
			if got.Majority != majority || (exit == 0) != majority || !regexp.MustCompile(roles).MatchString(found) {
				return fmt.Errorf("status %d and output %s", exit, output)
			}
			return nil
		})
	}
	await(true, "lff|flf|ffl")
	launch(t, shell(t, "latchkey status", cluster.Nodes[0].Addr, shared.Addr)).ends(1, "different clusters")
	cluster.Nodes[2].Kill()
	await(true, "lfu|flu")
	cluster.Nodes[1].Kill()
	status("--timeout 2s").ends(1, "LAG", "unreachable", "n3: ", "no majority")
}

func TestStatusNeedsNoRightToLocks(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	node := cluster.Leader()
	want(t, node.Do("ACL", "SETUSER", "shop", "on", ">secret", "~shop:*", "+@all", "-@admin"), "OK")
	want(t, node.Do("ACL", "SETUSER", "default", "-@lock"), "OK")
	for _, addr := range []string{"redis://shop:secret@" + node.Addr, node.Addr} {
		harness.Eventually(t, "a majority", func() error {
			if output, exit := launch(t, shell(t, "latchkey status", addr)).end(); exit != 0 {
				return fmt.Errorf("status %d and output %s", exit, output)
			}
			return nil
		})
	}
	// Only the default user can log in with no leader.
	for _, other := range cluster.Others(node) {
		other.Kill()
	}
	launch(t, shell(t, "latchkey status --timeout 2s", node.Addr)).ends(1, "LAG", "no majority")
}

func TestPasswordsAndTLS(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 1)
	cluster.RequirePassword("s3/cret")
	cluster.Start()
	addr := cluster.Nodes[0].Addr
	launch(t, shell(t, run+`-- true`, addr)).ends(69, "NOAUTH")
	launch(t, shell(t, run+`-- true`, "redis://:wrong@"+addr)).ends(69, "WRONGPASS")
	launch(t, shell(t, `printf 's3/cret\r\n' >p; `+run+`--password-file p -- true`, addr)).ends(0)

	site := httptest.NewTLSServer(nil) // only for its certificate, which names 127.0.0.1
	site.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	url := "rediss://default:s3%2Fcret@" + relay.Start(t, addr, &tls.Config{Certificates: site.TLS.Certificates}).Addr
	launch(t, shell(t, run+`-- true`, url)).ends(69, "certificate")
	launch(t, shell(t, "export LATCHKEY_TLS_CA="+authority+"; "+run+`-- latchkey status`, url)).ends(0, "leader")

	lock(t, dial(t, "redis://:s3%2Fcret@"+addr+"/3"), "job").Do(t.Context(), "SET", "k", "v")
	conn := cluster.Nodes[0].Dial(t)
	conn.Do("SELECT", "3")
	want(t, conn.Do("GET", "k"), `"v"`)
}
