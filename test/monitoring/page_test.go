package monitoring

import (
	"errors"
	"html"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// browse returns a page's document after five seconds of the browser's clock,
// which stands still during requests.
func browse(t *testing.T, address string) string {
	t.Helper()
	var document strings.Builder
	cmd := exec.Command("chromium", "--headless", "--dump-dom", "--virtual-time-budget=5000", "--user-data-dir="+t.TempDir(),
		"--no-sandbox", // it cannot run as root with one
		"--disable-gpu", "--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		address)
	cmd.Stdout = &document
	if status := harness.Spawn(t, cmd).Wait(); status != 0 {
		t.Fatalf("chromium exited with status %d", status)
	}
	return document.String()
}

func TestLongThePageInABrowser(t *testing.T) {
	harness.Long(t)
	if _, err := exec.LookPath("chromium"); err != nil {
		realredis.Missing(t, "chromium")
	}
	const name, owner, note = `<img src=x onerror=document.body.remove()>`, `</td><b>owner</b>`, `<script>alert(1)</script> &amp; é`
	w := newWatched(t, 1)
	w.RequirePassword(password)
	w.Start()
	node := w.Nodes[0]
	token := node.Do("LOCK.ACQUIRE", name, owner, "600000", "NOTE", note).Text
	node.Dial(t).Send("LOCK.ACQUIRE", name, "next-in-line", "1000", "WAIT", "600000")
	w.await(node, ":"+password, "/status.json", http.StatusOK, "next-in-line")
	harness.Eventually(t, "two samples of throughput", func() error {
		if _, body := w.get(node, ":"+password, "/status.json"); !regexp.MustCompile(`"throughput":\[\d+,`).MatchString(body) {
			return errors.New(body)
		}
		return nil
	})

	// A lock that is taken after the page's first look shows that it refreshes.
	var looks atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.ports[node]})
	proxy.ModifyResponse = func(r *http.Response) (err error) {
		if r.Request.URL.Path == "/status.json" && r.StatusCode == http.StatusOK && looks.Add(1) == 1 {
			_, err = node.Try("LOCK.ACQUIRE", "latecomer", "owner", "600000")
		}
		return err
	}
	front := httptest.NewServer(proxy)
	defer front.Close()

	document := browse(t, "http://default:"+password+"@"+front.Listener.Addr().String())
	for _, text := range []string{name, owner, note, "token " + token, "next-in-line", "latecomer", "n1 (this node)", node.Addr, "leader"} {
		if !strings.Contains(document, html.EscapeString(text)) {
			t.Errorf("the page lacks %q", text)
		}
	}
	if !regexp.MustCompile(`<polyline id="line" points="\d+,[\d.]+ \d+,[\d.]+`).MatchString(document) {
		t.Error("the page has no plot")
	}
	if t.Failed() {
		t.Log(document)
	}
}
