package monitoring

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

type object = map[string]any

// browser is a Chromium with one tab, driven by its DevTools protocol over a pair of pipes.
type browser struct {
	t                 *testing.T
	requests, replies *os.File
	reader            *bufio.Reader
	lastID            int
	session           string
}

// needBrowser must come before a test starts its nodes.
func needBrowser(t *testing.T) {
	harness.Long(t)
	if _, err := exec.LookPath("chromium"); err != nil {
		realredis.Missing(t, "chromium")
	}
}

func newBrowser(t *testing.T) *browser {
	theirRequests, requests, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(), "--no-first-run", "--hide-scrollbars",
		"--disable-gpu", "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it cannot run as root with one
	}
	cmd.ExtraFiles = []*os.File{theirRequests, theirReplies}
	process := harness.Spawn(t, cmd)
	must(t, errors.Join(theirRequests.Close(), theirReplies.Close()))
	t.Cleanup(func() {
		must(t, requests.Close()) // which makes it exit, with all its children
		process.Wait()
		must(t, replies.Close())
	})

	b := &browser{t: t, requests: requests, replies: replies, reader: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	must(t, b.try("Target.createTarget", object{"url": "about:blank"}, &tab))
	must(t, b.try("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab))
	b.session = tab.SessionID
	b.resize(1200, 900)
	return b
}

// try calls a method, and passes over the events that come before its result.
func (b *browser) try(method string, params object, result any) error {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(object{"id": b.lastID, "sessionId": b.session, "method": method, "params": params})
	must(b.t, err)
	_, err = b.requests.Write(append(request, 0))
	must(b.t, err)
	must(b.t, b.replies.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		message, err := b.reader.ReadBytes(0)
		must(b.t, err)
		var reply struct {
			ID            int
			Result, Error json.RawMessage
		}
		must(b.t, json.Unmarshal(message[:len(message)-1], &reply))
		switch {
		case reply.ID != b.lastID:
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error)
		default:
			return json.Unmarshal(reply.Result, result)
		}
	}
}

func (b *browser) call(method string, params object) {
	b.t.Helper()
	must(b.t, b.try(method, params, &object{}))
}

func (b *browser) open(url string) { b.call("Page.navigate", object{"url": url}) }

func (b *browser) resize(width, height int) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}

// search types in place of what the search box has.
func (b *browser) search(text string) {
	b.run(`$("#search").focus(); $("#search").select()`)
	b.call("Input.insertText", object{"text": text})
}

// eval gives the value of a script's last statement, as text. It has $ for one element, and $$ for an array.
func (b *browser) eval(script string) (string, error) {
	b.t.Helper()
	const helpers = `const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)];`
	var outcome struct {
		Result struct {
			Value       any
			Description string
		}
		ExceptionDetails object
	}
	err := b.try("Runtime.evaluate", object{"expression": "{" + helpers + script + "}", "returnByValue": true}, &outcome)
	if err == nil && outcome.ExceptionDetails != nil {
		err = errors.New(outcome.Result.Description)
	}
	return fmt.Sprint(outcome.Result.Value), err
}

func (b *browser) run(script string) string {
	b.t.Helper()
	value, err := b.eval(script)
	must(b.t, err)
	return value
}

// await waits for a script to give a value.
func (b *browser) await(script, want string) {
	b.t.Helper()
	harness.Eventually(b.t, script+" to give "+want, func() error {
		got, err := b.eval(script)
		if err == nil && got != want {
			return fmt.Errorf("it gives %s", got)
		}
		return err
	})
}

// shows waits for an element to show some texts. Any run of white space counts as one space.
func (b *browser) shows(selector string, texts ...string) {
	b.t.Helper()
	harness.Eventually(b.t, fmt.Sprintf("%s to show %q", selector, texts), func() error {
		got, err := b.eval(fmt.Sprintf(`$(%q).checkVisibility() ? $(%[1]q).innerText.replace(/\s+/g, " ") : ""`, selector))
		for _, text := range texts {
			if err == nil && !strings.Contains(got, text) {
				return fmt.Errorf("it shows %.2000q", got)
			}
		}
		return err
	})
}
