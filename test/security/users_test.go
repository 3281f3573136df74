package security

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

const filePassword = "from-the-file"

func startWithPassword(t *testing.T, size int) *harness.Cluster {
	cluster := harness.New(t, size)
	cluster.RequirePassword(filePassword)
	cluster.Start()
	return cluster
}

func do(node *harness.Node, command string) { node.Do(strings.Fields(command)...) }

// logIn connects as a user whose password is "pw".
func logIn(t *testing.T, node *harness.Node, user string) *realredis.Conn {
	t.Helper()
	conn := node.DialAnonymously(t)
	expect(t, conn, "AUTH "+user+" pw", "OK")
	return conn
}

func expectClosed(t *testing.T, conn *realredis.Conn) {
	t.Helper()
	must(t, conn.SetReadDeadline(time.Now().Add(harness.Patience)))
	if rest, err := io.ReadAll(conn); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the connection gave %q and %v, and was to be closed", rest, err)
	}
}

// everyCommand returns a request of the right arity for each row of the node's.
func everyCommand(node *harness.Node) (requests [][]string) {
	for _, name := range node.Do("COMMAND", "LIST").Items {
		info := node.Do("COMMAND", "INFO", name.Text).Items[0].Items
		var arity int
		_, _ = fmt.Sscan(strings.TrimPrefix(info[1].Text, "-"), &arity)
		args := strings.Split(name.Text, "|")
		if len(info[9].Items) == 0 && !slices.Contains([]string{"auth", "hello", "quit", "reset"}, name.Text) {
			requests = append(requests, append(args, slices.Repeat([]string{"1"}, max(0, arity-len(args)))...))
		}
	}
	return requests
}

func TestNoPasswordOrNoRightsGetsNothing(t *testing.T) {
	t.Parallel()
	node := startWithPassword(t, 1).Nodes[0]
	do(node, "ACL SETUSER powerless on >pw ~* &*")
	stranger, powerless := node.DialAnonymously(t), logIn(t, node, "powerless")
	expect(t, stranger, "AUTH wrong", "WRONGPASS")
	expect(t, stranger, "AUTH powerless "+filePassword, "WRONGPASS")
	expect(t, stranger, "HELLO 3", "NOAUTH")
	requests := everyCommand(node)
	if len(requests) < 200 {
		t.Fatalf("only %d commands were found", len(requests))
	}
	for _, args := range requests {
		if got := stranger.Do(args...); !strings.HasPrefix(got.Text, "NOAUTH") {
			t.Errorf("with no password %q gives %s", args, got)
		}
		if got := powerless.Do(args...); got.Type != '-' || !strings.Contains(got.Text, "NOPERM") {
			t.Errorf("with no rights %q gives %s", args, got)
		}
	}
}

func TestOperationsNeedAnAdmin(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	do(node, "ACL SETUSER app on >pw ~* &* +@all -@admin +@lock +@write")
	app := logIn(t, node, "app")
	for _, args := range everyCommand(node) {
		isOperation := strings.HasPrefix(args[0], "raft.") && args[0] != "raft.members" && !slices.Contains(args, "help")
		if isOperation || args[0] == "lock.break" || (args[0] == "acl" && strings.Contains(args[1], "user")) {
			expect(t, app, strings.Join(args, " "), "NOPERM")
		}
	}
	if got := app.Do("EVAL", "return redis.pcall('lock.break', 'l')", "0"); got.Type != '-' {
		t.Errorf("a script broke a lock: %s", got)
	}
}

func TestPatternsCoverLocksGuardsAndScripts(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	node := cluster.Followers()[0]
	do(cluster.Leader(), "ACL SETUSER app on >pw ~app:* %R~seen +@all -del")
	do(node, "LOCK.ACQUIRE hidden owner 600000")
	do(node, "LOCK.ACQUIRE seen owner 600000")
	app := logIn(t, node, "app")
	guard := "LOCK.GUARD app:lock " + app.Do("LOCK.ACQUIRE", "app:lock", "me", "600000").Text
	for _, denied := range []string{
		"LOCK.ACQUIRE other me 1000", "LOCK.ACQUIREALL 2 app:a other me 1000", "LOCK.INFO hidden", "LOCK.CHECK hidden 1",
		"LOCK.RELEASE seen owner", "LOCK.RENEW seen owner 1000", "LOCK.GUARD hidden 1 SET app:k v",
		guard + " SET other v", guard + " DEL app:k", guard + " PUBLISH channel m",
	} {
		expect(t, app, denied, "NOPERM")
	}
	expect(t, app, guard+" SET app:k v", "OK")
	expect(t, app, "LOCK.INFO seen", "")
	if got := app.Do("LOCK.SCAN", "0").Items[1]; len(got.Items) != 2 || strings.Contains(got.String(), "hidden") {
		t.Errorf("LOCK.SCAN shows %s", got)
	}
	script := append(strings.Fields(guard), "EVAL", "redis.call('set', 'app:first', 1) redis.call('set', 'other', 1)", "0")
	if got := app.Do(script...); !strings.HasPrefix(got.Text, "ERR ACL failure in script") {
		t.Errorf("a guarded script gave %s", got)
	}
	if got := node.Do("EXISTS", "app:first", "other"); got.Text != "1" {
		t.Errorf("%s of the script's keys exist, want the first alone", got)
	}
	latest := node.Do("ACL", "LOG", "1").Items[0].Items
	if got := []string{latest[3].Text, latest[5].Text, latest[7].Text, latest[9].Text}; !slices.Equal(got, []string{"key", "lua", "other", "app"}) {
		t.Errorf("ACL LOG has %v", got)
	}
	cluster.Converge()
}

func TestLosingAUserOrAChannelClosesConnectionsOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	first := cluster.Nodes[0]
	for _, user := range []string{"gone", "listener", "kept"} {
		do(first, "ACL SETUSER "+user+" on >pw ~* &news +@all")
	}
	var doomed, kept []*realredis.Conn
	for _, node := range cluster.Nodes {
		idle, popping, listener := logIn(t, node, "gone"), logIn(t, node, "gone"), logIn(t, node, "listener")
		popping.Send("BLPOP", "jobs", "0")
		expect(t, listener, "SUBSCRIBE news", "")
		doomed, kept = append(doomed, idle, popping, listener), append(kept, logIn(t, node, "kept"))
		awaitInfo(t, node, "blocked_clients", 1)
	}

	// A new user of the same name is somebody else.
	admin := logIn(t, first, "kept")
	for _, command := range []string{
		"MULTI", "ACL DELUSER gone", "ACL SETUSER gone on >pw ~* +@all", "ACL SETUSER listener resetchannels",
		"PUBLISH news secret", "SETRANGE slow 30000000 x", "BITCOUNT slow", // the message has time to leave before the entry ends
		"EXEC",
	} {
		expect(t, admin, command, "")
	}
	for _, conn := range doomed {
		expectClosed(t, conn)
	}
	for _, conn := range kept {
		expect(t, conn, "ACL WHOAMI", "kept")
	}
	expect(t, admin, "ACL DELUSER kept", "1")
	expectClosed(t, admin)
}

func awaitInfo(t *testing.T, node *harness.Node, field string, want int64) {
	t.Helper()
	harness.Eventually(t, field, func() error {
		if got := node.InfoInt(field); got != want {
			return fmt.Errorf("it is %d, not %d", got, want)
		}
		return nil
	})
}

func TestADeletedUserLeavesALocksQueue(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	do(node, "ACL SETUSER gone on >pw ~* +@lock")
	do(node, "LOCK.ACQUIRE lock holder 600000")
	waiter := logIn(t, node, "gone")
	waiter.Send("LOCK.ACQUIRE", "lock", "waiter", "600000", "WAIT", "600000")
	awaitInfo(t, node, "lock_waiters", 1)
	do(node, "ACL DELUSER gone")
	expectClosed(t, waiter)
	awaitInfo(t, node, "lock_waiters", 0)
}

func TestAUserWithNoPasswordIsNotTakenForTheDefault(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	do(node, "ACL SETUSER shop on nopass ~shop:* +@all")
	do(node, "ACL SETUSER guarded on >pw ~* +@all")
	for command, want := range map[string]string{
		"--user shop run shop:job -- echo worked": "worked",
		"--user shop run billing -- true":         "NOPERM",
		"--user guarded run billing -- true":      "WRONGPASS",
		"--user nobody status":                    "WRONGPASS",
	} {
		if out, _ := tool(t, append([]string{"--addr", node.Addr}, strings.Fields(command)...)...); !strings.Contains(out, want) {
			t.Errorf("%s: got %s, want %s", command, out, want)
		}
	}
}

func TestTheToolWorksWithAProgramsRights(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 1)
	cluster.RequirePassword(filePassword)
	certs := cluster.RequireTLS()
	cluster.Start()
	node := cluster.Nodes[0]
	do(node, "ACL SETUSER shop on >pw ~shop:* +@all -@admin -@dangerous +info")
	do(node, "LOCK.ACQUIRE billing other 600000")
	for _, c := range []struct {
		login, command, want string
		succeeds             bool
	}{
		{"shop:pw", "run shop:job -- echo worked", "worked", true},
		{"shop:pw", "locks", "", true},
		{"shop:pw", "run billing -- echo worked", "NOPERM", false},
		{"shop:pw", "break shop:job", "NOPERM", false},
		{"shop:wrong", "locks", "WRONGPASS", false},
		{":" + filePassword, "break billing", "Ended 1", true},
	} {
		connection := []string{"--addr", "rediss://" + c.login + "@" + node.Addr, "--tls-ca", certs + "/ca.crt"}
		if out, status := tool(t, append(connection, strings.Fields(c.command)...)...); (status == 0) != c.succeeds || !strings.Contains(out, c.want) {
			t.Errorf("%s as %s: status %d and %s", c.command, c.login, status, out)
		}
	}
}

func TestPasswordsAreWrittenNowhere(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 1, "--log-level", "trace")
	cluster.RequirePassword(filePassword)
	cluster.Start()
	node := cluster.Nodes[0]
	conn := node.Dial(t)
	for _, command := range []string{
		"CONFIG SET slowlog-log-slower-than 0", "ACL SETUSER marker on >hush1 >hush2 <hush2 +@all ~*", "ACL SETUSER marker hush3",
		"ACL SETUSER marker (>hush4)", "MULTI", "ACL SETUSER marker >hush5", "AUTH marker hush5", "EXEC",
		"AUTH marker hush6", "HELLO 2 AUTH marker hush1", "ACL DRYRUN marker AUTH hush7",
	} {
		conn.Do(strings.Fields(command)...)
	}
	expect(t, conn, "ACL WHOAMI", "marker")
	written := node.Do("SLOWLOG", "GET", "-1").String() + node.Do("ACL", "LOG").String() + node.Log()
	var onDisk string
	must(t, filepath.Walk(node.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			onDisk += string(content)
		}
		return err
	}))
	for where, text := range map[string]string{"the logs": written, "the data directory": onDisk} {
		if !strings.Contains(text, "marker") || strings.Contains(text, "hush") || strings.Contains(text, filePassword) {
			t.Errorf("a password is in %s, or the user's name is not", where)
		}
	}
}

func TestThePasswordFileIsOneMoreOfTheDefaultUsers(t *testing.T) {
	t.Parallel()
	node := startWithPassword(t, 1).Nodes[0]
	admin := node.Dial(t)
	for _, rule := range []string{"nopass", "RESETPASS", "reset", "<" + filePassword} {
		expect(t, admin, "ACL SETUSER default "+rule, "ERR the password in --password-file cannot be removed")
	}
	expect(t, admin, "ACL SETUSER default >pw", "OK")
	expect(t, logIn(t, node, "default"), "SET k v", "OK")
	expect(t, node.Dial(t), "GET k", "v")
	expect(t, admin, "ACL SETUSER default <pw", "OK")
	expect(t, node.DialAnonymously(t), "AUTH pw", "WRONGPASS")

	for _, lockout := range []string{"off", "-@admin"} {
		expect(t, admin, "ACL SETUSER default "+lockout, "ERR that would leave no user")
	}
	expect(t, admin, "ACL SETUSER root on >pw +@all", "OK")
	expect(t, admin, "ACL SETUSER default off", "OK")
	expect(t, admin, "ACL DELUSER root", "ERR that would leave no user")
	expect(t, node.DialAnonymously(t), "AUTH "+filePassword, "WRONGPASS")
}

func TestUsersSurviveASnapshotAndARestart(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	node := cluster.Nodes[0]
	do(node, "ACL SETUSER app on >pw %R~a* &c* +get (+set ~b)")
	do(node, "RAFT.SNAPSHOT")
	before := node.Do("ACL", "LIST").String()
	node.Kill()
	node.Start()
	app := logIn(t, node, "app")
	expect(t, app, "SET b v", "OK")
	expect(t, app, "SET a v", "NOPERM")
	if after := node.Do("ACL", "LIST").String(); after != before {
		t.Errorf("the users were %s and are %s", before, after)
	}
}
