package monitoring

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const password = "open-sesame"

// watched is a cluster whose nodes each have an HTTP port.
type watched struct {
	*harness.Cluster
	t     *testing.T
	ports map[*harness.Node]string
}

func newWatched(t *testing.T, size int, flags ...string) watched {
	t.Parallel()
	w := watched{harness.New(t, size, flags...), t, map[*harness.Node]string{}}
	for _, node := range w.Nodes {
		w.ports[node] = harness.Address(harness.FreePort(t))
		node.Flags = append(node.Flags, "--http-listen", w.ports[node])
	}
	return w
}

// get fetches a path. login is USER:PASSWORD, or empty.
func (w watched) get(node *harness.Node, login, path string) (status int, body string) {
	w.t.Helper()
	url := map[bool]string{false: "http://", true: "https://"}[w.TLS != nil]
	if login != "" {
		url += login + "@"
	}
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: w.TLS, DisableKeepAlives: true}}
	response, err := client.Get(url + w.ports[node] + path)
	if err != nil {
		w.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		w.t.Fatal(err)
	}
	return response.StatusCode, string(content)
}

// await waits for a path to give a status, with some texts in the body, which it returns.
func (w watched) await(node *harness.Node, login, path string, want int, texts ...string) (body string) {
	w.t.Helper()
	harness.Eventually(w.t, fmt.Sprint(path, " to give ", want, texts), func() error {
		var status int
		status, body = w.get(node, login, path)
		for _, text := range append(texts, "") {
			if status != want || !strings.Contains(body, text) {
				return fmt.Errorf("it gives %d: %.1000s", status, body)
			}
		}
		return nil
	})
	return body
}

// awaitMetric waits for a series, named without its prefix, to be within bounds. A
// nil node is whichever leads.
func (w watched) awaitMetric(node *harness.Node, series string, low, high float64) {
	w.t.Helper()
	harness.Eventually(w.t, fmt.Sprintf("%s to be from %v to %v", series, low, high), func() error {
		asked := node
		if asked == nil {
			asked = w.Leader()
		}
		_, metrics := w.get(asked, "", "/metrics")
		_, rest, _ := strings.Cut(metrics, "\nlatchkey_"+series+" ")
		text, _, _ := strings.Cut(rest, "\n")
		if value, err := strconv.ParseFloat(text, 64); err != nil || value < low || value > high {
			return fmt.Errorf("it is %q", text)
		}
		return nil
	})
}

func TestMetricsFollowWhatHappens(t *testing.T) {
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	conn := node.Dial(t)
	for _, command := range []string{
		"SET a 1", "SET b 2 EX 1000", "SET gone 3 PX 1", "LPUSH a wrong", "AUTH nobody x", "LOCK.ACQUIRE l first 600000",
		"SETRANGE large 2000000 x", "DEL large",
	} {
		conn.Do(strings.Fields(command)...)
	}
	conn.Send("LOCK.ACQUIRE", "l", "second", "1000", "WAIT", "600000")
	for series, want := range map[string]float64{
		`commands_total{command="set"}`: 3, `errors_total{code="WRONGTYPE"}`: 1, `errors_total{code="TRYAGAIN"}`: 0,
		`access_denied_total{reason="auth"}`: 1, "keys": 2, "keys_expiring": 1, "expired_keys_total": 1, "expiry_lag_seconds": 0,
		"locks_held": 1, "lock_waiters": 1, "clients_blocked": 1, "lazyfreed_objects_total": 1, "raft_is_leader": 1, "raft_voters": 1, "raft_level": 2,
		"batch_commands_sum": 8, "commit_seconds_count": 8,
	} {
		w.awaitMetric(node, series, want, want)
	}
	for _, series := range []string{"log_sync_seconds_sum", "commit_seconds_sum", "read_point_seconds_sum"} {
		w.awaitMetric(node, series, 1e-9, 1000)
	}
	w.await(node, "", "/debug/pprof/", http.StatusNotFound)
}

func TestMetricsTimeTheLocks(t *testing.T) {
	w := newWatched(t, 1)
	w.Start()
	node := w.Nodes[0]
	w.awaitMetric(node, "lock_leases_expired_total", 0, 0)
	hold(node, "l", "first")
	node.Dial(t).Send("LOCK.ACQUIRE", "l", "second", "100", "WAIT", longTime)
	w.awaitMetric(node, "lock_waiters", 1, 1)
	w.awaitMetric(node, "lock_wait_seconds_sum", 0, 0)
	w.awaitMetric(node, "lock_held_seconds_count", 0, 0)
	time.Sleep(200 * time.Millisecond)
	node.Do("LOCK.RELEASE", "l", "first")

	w.awaitMetric(node, "lock_leases_expired_total", 1, 1)
	w.awaitMetric(node, "lock_wait_seconds_count", 2, 2)
	w.awaitMetric(node, "lock_wait_seconds_sum", 0.19, 1000)
	w.awaitMetric(node, "lock_held_seconds_count", 2, 2)
	w.awaitMetric(node, "lock_held_seconds_sum", 0.29, 1000)
}

func TestLagAndReadinessShowAFailure(t *testing.T) {
	w := newWatched(t, 3)
	w.Start()
	w.await(w.Nodes[0], "", "/readyz", http.StatusOK)
	first, second, down := w.Nodes[0], w.Nodes[1], w.Nodes[2]
	w.Lead(down)
	down.Kill()
	for _, node := range w.Up() {
		w.await(node, "", "/status.json", http.StatusOK, `"connected":false,"answering":false,"lag":null`)
	}
	if _, metrics := w.get(w.Leader(), "", "/metrics"); strings.Contains(metrics, `lag_entries{follower="n3"}`) {
		t.Error("a lag is given for a node that the leader has never reached")
	}

	down.Start()
	w.awaitMetric(nil, `raft_follower_lag_entries{follower="n3"}`, 0, 0)
	down.Kill()
	for range 5 {
		first.Do("INCR", "n")
	}
	for _, node := range w.Up() {
		w.await(node, "", "/status.json", http.StatusOK, `"answering":false`, `"role":"leader","connected":true,"answering":true,"lag":0`)
	}
	w.awaitMetric(nil, `raft_follower_lag_entries{follower="n3"}`, 5, 1000)
	w.awaitMetric(nil, `raft_follower_up{follower="n3"}`, 0, 0)

	first.Do("LOCK.ACQUIRE", "private", "owner", "600000")
	first.Do("ACL", "SETUSER", "viewer", "on", ">pw", "+info", "+lock.info", "%R~*")
	second.Kill()
	w.await(first, "", "/readyz", http.StatusServiceUnavailable)
	w.await(first, "", "/healthz", http.StatusOK)
	w.await(first, "", "/status.json", http.StatusOK, "no leader", `"locks":null}`)
	for _, login := range []string{"viewer:pw", "viewer:wrong"} {
		w.await(first, login, "/", http.StatusOK, "<title>")
		body := w.await(first, login, "/status.json", http.StatusServiceUnavailable, "no leader", `"id":"n2","address":"","role":"","connected":false`)
		if strings.Contains(body, "private") || strings.Contains(body, "127.0.0.1") {
			t.Errorf("a visitor whose password was not checked is shown %s", body)
		}
	}
	w.awaitMetric(first, `raft_peer_connected{peer="n2"}`, 0, 0)
	w.awaitMetric(first, "raft_has_leader", 0, 0)
}

func TestThePageNeedsThePasswordAndTheRights(t *testing.T) {
	w := newWatched(t, 1, "--pprof")
	w.RequirePassword(password)
	w.RequireTLS()
	w.Start()
	node := w.Nodes[0]
	for _, command := range []string{
		"ACL SETUSER viewer on >pw +info +lock.info %R~public", "ACL SETUSER app on >pw ~* +@read",
		"LOCK.ACQUIRE public owner 600000", "LOCK.ACQUIRE private owner 600000",
	} {
		node.Do(strings.Fields(command)...)
	}
	for _, path := range []string{"/", "/status.json", "/debug/pprof/heap", "/debug/pprof/profile"} {
		w.await(node, "", path, http.StatusUnauthorized)
		w.await(node, ":wrong", path, http.StatusUnauthorized)
		w.await(node, "viewer:"+password, path, http.StatusUnauthorized)
		w.await(node, "app:pw", path, http.StatusForbidden)
	}
	w.await(node, ":"+password, "/status.json", http.StatusOK, "public", "private")
	if body := w.await(node, "viewer:pw", "/status.json", http.StatusOK, "public"); strings.Contains(body, "private") {
		t.Errorf("a lock beyond the user's patterns is shown: %s", body)
	}
	node.Do("ACL", "SETUSER", "historian", "on", ">pw", "+info", "+lock.info", "+lock.history", "%R~public*")
	w.await(node, "historian:pw", "/status.json?search=p", http.StatusOK, `"kind":"granted","name":{"text":"public`)
	for _, search := range []string{"priv", "private", "%22private%22"} {
		w.await(node, "viewer:pw", "/status.json?search="+search, http.StatusOK, `"shown":[]`, "may run LOCK.HISTORY")
		w.await(node, "historian:pw", "/status.json?search="+search, http.StatusOK, `"history":{"problem":"","events":[]`)
		w.await(node, ":"+password, "/status.json?search="+search, http.StatusOK, `"shown":[{"name":{"text":"private"`)
	}
	w.await(node, "viewer:pw", "/debug/pprof/heap", http.StatusForbidden)
	w.await(node, ":"+password, "/debug/pprof/goroutine?debug=1", http.StatusOK, "goroutine profile")
	if metrics := w.await(node, "", "/metrics", http.StatusOK); strings.Contains(metrics, "private") {
		t.Error("the metrics name a lock")
	}
}

func TestTheDocsAndTheAlertsNameTheRealMetrics(t *testing.T) {
	w := newWatched(t, 2)
	w.RequireTLS()
	w.Start()
	w.Nodes[0].Do("RAFT.SHARD", "INIT", "a", "b") // a shard has some more
	var exported []string
	harness.Eventually(t, "a leader's metrics", func() error {
		_, metrics := w.get(w.Leader(), "", "/metrics")
		if !strings.Contains(metrics, "follower_lag") || !strings.Contains(metrics, "shard_slots") {
			return fmt.Errorf("it gives %s", metrics)
		}
		for _, match := range regexp.MustCompile(`# TYPE (latchkey_\w+)`).FindAllStringSubmatch(metrics, -1) {
			exported = append(exported, match[1])
		}
		return nil
	})
	read := func(path string) string {
		content, err := os.ReadFile(filepath.Join(harness.Root(t), path))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	docs, known := read("docs/monitoring.md"), map[string]bool{}
	for _, name := range exported {
		if known[name] = true; !strings.Contains(docs, "`"+name) {
			t.Errorf("docs/monitoring.md leaves out %s", name)
		}
	}
	for _, name := range regexp.MustCompile(`latchkey_\w+`).FindAllString(docs+read("deploy/alerts.yml"), -1) {
		if !known[strings.TrimSuffix(name, "_bucket")] {
			t.Errorf("%s is not a metric", name)
		}
	}
}
