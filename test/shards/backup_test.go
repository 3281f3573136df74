package shards

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func libraryOf(name, reply string) string {
	return fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function() return '%s' end)", name, reply)
}

func sendAll(t *testing.T, conn *realredis.Conn, commands ...[]string) {
	t.Helper()
	for _, args := range commands {
		conn.Send(args...)
	}
	for _, args := range commands {
		if reply := conn.Receive(); reply.Type == '-' {
			t.Fatalf("%.60q: %s", args, reply)
		}
	}
}

// bulk makes keys of a kilobyte each.
func bulk(keys int) (commands [][]string) {
	for i := range keys {
		commands = append(commands, []string{"SET", fmt.Sprint("bulk:", i), strings.Repeat("v", 1000)})
	}
	return commands
}

// variety makes keys of every type, some with deadlines, and one that takes several chunks.
func variety() [][]string {
	long := []string{"RPUSH", "long"}
	for i := range 9000 {
		long = append(long, fmt.Sprintf("%080d", i))
	}
	return append(fsmtest.Samples(), long, []string{"PEXPIRE", "long", "9000000"}, []string{"SET", "timed", "v", "PX", "8000000"})
}

// keysOf returns each key's deadline and value. It fails at a key that is held twice, or where it is not served.
func keysOf(t *testing.T, servers ...*realredis.Conn) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, conn := range servers {
		for _, key := range conn.Do("KEYS", "*").Items {
			deadline := conn.Do("PEXPIRETIME", key.Text)
			if deadline.Type == '-' || all[key.Text] != "" {
				t.Fatalf("%q is on two shards, or on the wrong one: %s", key.Text, deadline)
			}
			all[key.Text] = deadline.Text
			if !strings.HasSuffix(key.Text, "}feed") { // to which each restore adds an event
				all[key.Text] += " " + fsmtest.Show(conn.Do, key.Text)
			}
		}
	}
	return all
}

func (d deployment) keys() map[string]string {
	d.t.Helper()
	var conns []*realredis.Conn
	for i := range d.clusters {
		conns = append(conns, d.node(i).Dial(d.t))
	}
	return keysOf(d.t, conns...)
}

// withoutDeadlines keeps only whether each key has one, since a move puts it off by its pause.
func withoutDeadlines(keys map[string]string) map[string]string {
	for key, described := range keys {
		deadline, value, _ := strings.Cut(described, " ")
		keys[key] = fmt.Sprint(deadline != "-1", " ", value)
	}
	return keys
}

func expectKeys(t *testing.T, got, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got[key] != value {
			t.Fatalf("%q is %.200q, want %.200q", key, got[key], value)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("there are %d keys, want %d", len(got), len(want))
	}
}

// startShardsWith runs some commands on a cluster before it is split.
func startShardsWith(t *testing.T, commands [][]string, sizes ...int) deployment {
	d := startClusters(t, sizes...)
	sendAll(t, d.node(0).Dial(t), commands...)
	d.clusters.Join()
	d.must("shard", "rebalance")
	return d
}

func (d deployment) says(want string, args ...string) {
	d.t.Helper()
	if out := d.must(args...); !strings.Contains(out, want) {
		d.t.Errorf("latchkey %s does not say %q:\n%s", strings.Join(args, " "), want, out)
	}
}

func TestABackupGoesFromThreeShardsToOneClusterAndOnToTwo(t *testing.T) {
	t.Parallel()
	three := startShardsWith(t, append(variety(), []string{"FEED.CREATE", "{a}feed", "PREFIX", "{a}k"}, []string{"FEED.CREATE", "{b}feed", "PREFIX", "{b}k"},
		[]string{"ACL", "SETUSER", "app", "on", ">secret", "+@all", "~*"}), 1, 1, 1)
	var shas []string
	for i := range 3 {
		three.node(i).Do("FUNCTION", "LOAD", libraryOf(fmt.Sprint("own", i), "hi"))
		three.node(i).Do("FUNCTION", "LOAD", libraryOf("disputed", fmt.Sprint("of ", i)))
		shas = append(shas, three.node(i).Do("SCRIPT", "LOAD", fmt.Sprint("return ", i)).Text)
	}
	want, file := three.keys(), filepath.Join(t.TempDir(), "backup")
	out := three.must("backup", file)
	if !strings.Contains(out, fmt.Sprintf("Saved %d keys, 3 scripts and 4 libraries", len(want))) || strings.Count(out, `other code under the name "disputed"`) != 2 {
		t.Errorf("the tool says:\n%s", out)
	}
	for i := range 3 {
		if three.node(i).InfoInt("last_backup_time") == 0 {
			t.Errorf("shard %d has not heard of the backup", i)
		}
	}

	one := startClusters(t, 1)
	one.must("restore", "--all", file)
	expectKeys(t, one.keys(), want)
	one.must("backup", file)

	two := startShards(t, 1, 1)
	two.must("restore", "--all", file)
	expectKeys(t, two.keys(), want)
	for i := range 2 {
		conn := two.node(i).Dial(t)
		sendAll(t, conn, []string{"AUTH", "app", "secret"}, []string{"FCALL", "own2", "0"}, []string{"EVALSHA", shas[1], "0"})
		if reply := conn.Do("FCALL", "disputed", "0"); reply.Text != "of 0" {
			t.Errorf("the library that is kept gives %s", reply)
		}
	}
	two.must("shard", "move", "0-16383", "--to", two.addr(1)) // restored keys and feeds move as others do
	expectKeys(t, withoutDeadlines(two.keys()), withoutDeadlines(want))
	for _, tag := range []string{"{a}", "{b}"} {
		before := two.node(1).Do("XLEN", tag+"feed").Text
		if two.node(1).Do("SET", tag+"k", "v"); two.node(1).Do("XLEN", tag+"feed").Text == before {
			t.Errorf("the feed of %s is lost", tag)
		}
	}
}

// stalledRestore returns once the tool has staged most of a file from a pipe. finish gives it the rest.
func stalledRestore(d deployment, file string, flags ...string) (finish func() (output string, status int)) {
	data, err := os.ReadFile(file)
	if err != nil {
		d.t.Fatal(err)
	}
	var output bytes.Buffer
	cmd := d.command(append([]string{"restore", "-"}, flags...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	pipe, _ := cmd.StdinPipe()
	tool, last := harness.Spawn(d.t, cmd), len(data)-1
	_, _ = pipe.Write(data[:last]) // the tool's status tells of a failure
	return func() (string, int) {
		_, _ = pipe.Write(data[last:])
		_ = pipe.Close()
		status := tool.Wait()
		return output.String(), status
	}
}

func TestLongARestoreChangesEveryShardOrNone(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	one, d, file := startClusters(t, 1), startShards(t, 1, 1), filepath.Join(t.TempDir(), "backup")
	source := one.node(0).Dial(t)
	sendAll(t, source, bulk(1000)...)
	refuses := func(want string, args ...string) {
		t.Helper()
		before := d.keys()
		one.must("backup", file)
		d.refuses(want, args...)
		expectKeys(t, d.keys(), before)
	}
	sendAll(t, source, []string{"SELECT", "3"}, []string{"SET", "k", "v"})
	refuses("only database 0", "restore", file)
	sendAll(t, source, []string{"FLUSHDB"}, []string{"SELECT", "0"}, []string{"FEED.CREATE", "feed", "PREFIX", "user:"})
	refuses("spans slots", "restore", "--all", file)
	d.node(1).Do("CONFIG", "SET", "maxmemory", "100000")
	refuses("maxmemory", "restore", file)
	d.node(1).Do("CONFIG", "SET", "maxmemory", "0")

	finish := stalledRestore(d, file)
	d.node(1).Do("SET", "foo", "written meanwhile")
	if out, status := finish(); status != 1 || !strings.Contains(out, "not empty") || len(d.keys()) != 1 {
		t.Fatalf("status %d, %d keys, and %s", status, len(d.keys()), out)
	}
	refuses("not empty", "restore", file)

	d.node(1).Do("ACL", "SETUSER", "default", "-raft.restore|commit")
	d.refuses(d.addr(0)+" has the new data", "restore", "--force", file)
	d.node(1).Do("ACL", "SETUSER", "default", "+@all")

	finish = stalledRestore(d, file, "--force")
	mover := harness.Spawn(t, d.command("shard", "move", "0-8191", "--to", d.addr(1)))
	harness.Eventually(t, "the move to wait", func() error {
		if !strings.Contains(d.node(0).Log(), "a restore or an import is under way") {
			return fmt.Errorf("the log is:\n%s", d.node(0).Log())
		}
		return nil
	})
	d.refuses("slots are being moved", "restore", "--force", file)
	if out, status := finish(); status != 0 {
		t.Fatalf("status %d and %s", status, out)
	}
	if mover.Wait() != 0 { // it may have found the target still restoring
		d.must("shard", "move", "0-8191", "--to", d.addr(1))
	}
	expectKeys(t, d.keys(), one.keys())

	d.clusters[1].Kill()
	d.refuses("does not answer", "restore", "--force", file)
}

// onFirstWrite is a buffer that holds its writer up with some work.
type onFirstWrite struct {
	written bytes.Buffer
	work    func()
}

func (o *onFirstWrite) Write(p []byte) (int, error) {
	if o.written.Len() == 0 {
		o.work()
	}
	return o.written.Write(p)
}

func TestLongABackupThatLosesAShardDoesNotPassForSound(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	d, file := startShardsWith(t, bulk(2000), 1, 1), filepath.Join(t.TempDir(), "backup")
	d.must("backup", file)
	output := &onFirstWrite{work: d.clusters[1].Kill}
	cmd := d.command("backup", "-")
	cmd.Stdout = output
	status := harness.Spawn(t, cmd).Wait()
	err := backup.Read(&output.written, func(backup.Header) {}, func([]byte) error { return nil })
	if status == 0 || !errors.Is(err, backup.ErrDamaged) {
		t.Errorf("the status is %d, and reading what was written gives %v", status, err)
	}
	d.refuses("no backup was made", "backup", file)
	d.says("is sound: 2000 keys", "restore", "--check", file)
}

// texts is a backup.Visitor that collects strings.
type texts struct {
	contents.Visitor
	t      *testing.T
	key    string
	values map[string]string
	token  int64
}

func (x *texts) Key(key backup.Key) {
	if _, twice := x.values[key.Name]; twice {
		x.t.Errorf("the backup has %q twice", key.Name)
	}
	x.key = key.Name
}

func (x *texts) Text(text string)  { x.values[x.key] = text }
func (x *texts) Token(last int64)  { x.token = last }
func (*texts) Script(string, bool) {}
func (*texts) Library(string)      {}

// backUpThroughPipe reads what the tool writes.
func backUpThroughPipe(d deployment) *texts {
	var file, complaints bytes.Buffer
	cmd := d.command("backup", "-")
	cmd.Stdout, cmd.Stderr = &file, &complaints
	if status := harness.Spawn(d.t, cmd).Wait(); status != 0 {
		d.t.Fatalf("status %d: %s", status, &complaints)
	}
	x := &texts{Visitor: contents.Discard, t: d.t, values: map[string]string{}}
	var header backup.Header
	err := backup.Read(&file, func(h backup.Header) { header = h }, func(chunk []byte) error { return backup.DecodeChunk(chunk, x) })
	if err != nil || header.Keys != int64(len(x.values)) || header.Slots != nil {
		d.t.Fatalf("the header counts %d keys of %d: %v", header.Keys, len(x.values), err)
	}
	return x
}

func TestLongEachBackupHasEachKeyOnceWhileSlotsMoveUnderWrites(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const still, leastBackups = 3000, 15
	d := startShardsWith(t, bulk(still), 1, 3, 1)
	client := d.client()
	readCounters := func() (values [counters]int) {
		for i := range values {
			values[i], _ = client.Get(t.Context(), fmt.Sprint("counter:", i)).Int() // 0 until it is there
		}
		return values
	}
	defer count(t, client)()
	harness.Eventually(t, "the counters", func() error { return client.Get(t.Context(), fmt.Sprint("counter:", counters-1)).Err() })
	for pass, backups := 1, 0; backups < leastBackups; pass++ {
		mover := harness.Spawn(t, d.command("shard", "move", "0-16383", "--to", d.addr(pass%3)))
		for ; mover.Running(); backups++ {
			token, err := client.Do(t.Context(), "LOCK.ACQUIRE", fmt.Sprint("lock:", backups), "owner", 1000).Int64()
			before := readCounters()
			saved := backUpThroughPipe(d)
			if len(saved.values) != still+counters || saved.token < token || err != nil {
				t.Fatalf("the backup has %d keys, and the token %d after %d: %v", len(saved.values), saved.token, token, err)
			}
			for i, least := range before {
				if got, _ := strconv.Atoi(saved.values[fmt.Sprint("counter:", i)]); got < least {
					t.Fatalf("counter %d is %d in the backup, and was %d before it", i, got, least)
				}
			}
		}
		if status := mover.Wait(); status != 0 {
			t.Fatalf("the move has status %d", status)
		}
	}
}

// hourAhead returns the address of a relay to a node, which adds an hour to its replies to TIME.
func hourAhead(t *testing.T, address string) string {
	listener, err := net.Listen("tcp", harness.Address(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	timeReply := regexp.MustCompile(`^\*2\r\n\$10\r\n(\d{10})\r\n`)
	relay := func(tool net.Conn) {
		defer tool.Close()
		node, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(node, tool); _ = node.Close() }()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = node.Read(buffer)
			if match := timeReply.FindSubmatch(buffer[:n]); match != nil {
				seconds, _ := strconv.Atoi(string(match[1]))
				copy(match[1], strconv.Itoa(seconds+3600))
			}
			_, _ = tool.Write(buffer[:n])
		}
	}
	go func() {
		for tool, err := listener.Accept(); err == nil; tool, err = listener.Accept() {
			go relay(tool)
		}
	}()
	return listener.Addr().String()
}

func TestLongDeadlinesAreMovedBetweenTheClocksOfShards(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	deadline := time.Now().Add(time.Hour).UnixMilli()
	at := strconv.FormatInt(deadline, 10)
	var commands [][]string
	tags := []string{"{b}", "{foo}"} // of the first shard, and of the second
	for _, tag := range tags {
		commands = append(commands, []string{"SET", tag + "small", "v", "PXAT", at}, []string{"SET", tag + "large", strings.Repeat("v", 600_000), "PXAT", at},
			[]string{"HSETEX", tag + "hash", "PXAT", at, "FIELDS", "1", "f", "v"})
	}
	one, d, dir := startClusters(t, 1), startShards(t, 1, 1), t.TempDir()
	sendAll(t, one.node(0).Dial(t), commands...)
	file, dump, skewed := filepath.Join(dir, "backup"), filepath.Join(dir, "dump.rdb"), "--addr="+hourAhead(t, d.addr(0))
	one.must("backup", file)
	one.must("export", "--for", "redis-8.8", dump)
	expectLate := func(node *harness.Node, tag string, by time.Duration) {
		t.Helper()
		for _, text := range []string{
			node.Do("PEXPIRETIME", tag+"small").Text, node.Do("PEXPIRETIME", tag+"large").Text, node.Do("HPEXPIRETIME", tag+"hash", "FIELDS", "1", "f").Items[0].Text,
		} {
			got, _ := strconv.ParseInt(text, 10, 64)
			// The clocks are not an hour apart exactly, since each strays a little from its host's.
			if late := time.Duration(got-deadline) * time.Millisecond; late < by-by/3600 || late > by+by/60 {
				t.Errorf("a deadline of %s is late by %v, want %v", tag, late, by)
			}
		}
	}
	for _, args := range [][]string{{"restore", file}, {"import", "--merge", dump}, {"import", "--replace", dump}} {
		d.must(append(args, skewed)...)
		expectLate(d.node(0), tags[0], time.Hour)
		expectLate(d.node(1), tags[1], 0)
	}
	d.must("restore", "--force", file)
	d.must("backup", file, skewed)
	one.must("restore", "--force", file)
	expectLate(one.node(0), tags[0], 0)
	expectLate(one.node(0), tags[1], time.Hour)
}
