package locks

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const etcdPage = "etcd.md"

// example runs the Python program of the page that begins with a comment of its name.
func example(t *testing.T, cluster *harness.Cluster, name string, args ...string) *runner {
	t.Helper()
	programs := blocks(t, etcdPage, "python")
	i := slices.IndexFunc(programs, func(code string) bool { return strings.HasPrefix(code, "# "+name) })
	if i < 0 {
		t.Fatalf("the page has no %s", name)
	}
	cmd := withPackage(t, onCluster(programs[i], cluster), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return launch(t, cmd)
}

// startWithFeeds starts a cluster that has the page's feeds, whose streams keep only a few entries.
func startWithFeeds(t *testing.T, size int) *harness.Cluster {
	cluster := harness.Start(t, size)
	for _, line := range blocks(t, etcdPage, "sh") {
		command := strings.Fields(strings.TrimPrefix(line, "redis-cli -p 7001"))
		want(t, cluster.Nodes[0].Do(append(command, "MAXLEN", "5")...), "OK")
	}
	return cluster
}

func TestTheEtcdPagesElection(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	observer := example(t, cluster, "observer.py")
	observer.expect("the leader is nobody")
	first := example(t, cluster, "candidate.py", "a:80")
	first.expect("leading with token")
	observer.expect("the leader is a:80")
	second := example(t, cluster, "candidate.py", "b:80")
	awaitClaims(t, dial(t, cluster.Addrs()...), "scheduler", 1, 1)
	harness.Eventually(t, "the leader to work", func() error {
		if rounds := cluster.Nodes[0].Do("GET", "scheduler:rounds"); rounds.Null {
			return fmt.Errorf("the rounds are %v", rounds)
		}
		return nil
	})

	cluster.Nodes[0].Do("LOCK.BREAK", "scheduler")
	first.ends(1, "lock 'scheduler'")
	second.expect("leading with token")
	observer.expect("the leader is b:80")
}

func TestTheEtcdPagesServiceDiscovery(t *testing.T) {
	t.Parallel()
	cluster := startWithFeeds(t, 1)
	watcher := example(t, cluster, "watch.py", "service-changes", "services:")
	want(t, watcher.line(), "[]\n")
	first := example(t, cluster, "register.py", "web1", "a:80")
	want(t, watcher.line(), "[('services:web1', 'a:80')]\n")
	second := example(t, cluster, "register.py", "web2", "b:80")
	want(t, watcher.line(), "[('services:web1', 'a:80'), ('services:web2', 'b:80')]\n")
	first.signal(syscall.SIGINT)
	want(t, watcher.line(), "[('services:web2', 'b:80')]\n")
	second.signal(syscall.SIGKILL)
	want(t, watcher.line(), "[]\n")
}

func TestTheEtcdPagesWatchMissesNothing(t *testing.T) {
	t.Parallel()
	cluster := startWithFeeds(t, 3)
	node := cluster.Nodes[2]
	node.Do("MSET", "config:a", "1", "other", "1")
	watcher := example(t, cluster, "watch.py", "config-changes", "config:")
	prints := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			got := watcher.line()
			for strings.HasPrefix(got, "leaving ") {
				got = watcher.line()
			}
			want(t, got, line+"\n")
		}
	}
	const again = "reading the keys again"
	prints("[('config:a', '1')]")
	node.Do("SET", "config:b", "2", "EX", "1000")
	prints("[('config:a', '1'), ('config:b', '2')]")

	// It resumes on another node, and need not read the keys again.
	cluster.Nodes[0].Kill()
	node.Do("DEL", "config:a")
	prints("[('config:b', '2')]")

	// One step makes more entries than the stream keeps, so the first are never seen.
	node.Do("EVAL", `redis.call('DEL', 'config:b') for i = 1, 500 do redis.call('SET', 'config:c', i) end`, "0")
	prints(again, "[('config:c', '500')]")

	node.Do("FLUSHALL")
	prints(again, "[]")
	node.Do("SET", "config:d", "4")
	prints("[('config:d', '4')]")
}

func TestTheEtcdPagesCompareAndSwap(t *testing.T) {
	t.Parallel()
	var requests, replies string
	for _, exchange := range strings.Split(recipes(t, etcdPage, "console"), "> ")[1:] {
		request, reply, _ := strings.Cut(exchange, "\n")
		requests, replies = requests+request+"\n", replies+reply
	}
	cmd := exec.Command(need(t, []string{"redis-cli"}, "--version"), "--no-raw", "-h", "127.0.0.1", "-p", fmt.Sprint(shared.Port))
	cmd.Stdin = strings.NewReader(requests)
	output, _ := harness.Run(t, cmd)
	slowCallsTime := regexp.MustCompile(`(?m)^\([\d.]+s\)\n`)
	want(t, slowCallsTime.ReplaceAllString(output, ""), replies)
}
