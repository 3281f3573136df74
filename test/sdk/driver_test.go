package sdk

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// fields are those of a request.
type fields map[string]any

// message is a line from a driver: a reply or an event.
type message struct {
	ID      int    `json:"id"`
	Event   string `json:"event,omitempty"`
	Value   any    `json:"value"`
	Error   string `json:"error,omitempty"`
	Message string `json:"message,omitempty"`
}

// driver is a running driver, and so one client. Its methods are for the scene's goroutine.
type driver struct {
	scene
	process *harness.Process
	input   *json.Encoder
	// gone is closed at the end of its output.
	gone chan struct{}

	mu    sync.Mutex
	calls []*call // by id, from 1
}

// start starts a driver, which is yet to connect.
func (s scene) start() *driver {
	s.Helper()
	cmd := s.command(s.T)
	input, err := cmd.StdinPipe()
	if err != nil {
		s.Fatal(err)
	}
	output, farEnd, err := os.Pipe()
	if err != nil {
		s.Fatal(err)
	}
	defer farEnd.Close()
	var complaints strings.Builder
	cmd.Stdout, cmd.Stderr = farEnd, &complaints
	d := &driver{scene: s, process: harness.Spawn(s, cmd), input: json.NewEncoder(input), gone: make(chan struct{})}
	go d.read(output)
	s.Cleanup(func() {
		d.process.Kill()
		output.Close()
		<-d.gone
		if s.Failed() && complaints.Len() > 0 {
			s.Logf("the driver printed:\n%s", &complaints)
		}
	})
	return d
}

// connect starts a driver with a client of some nodes.
func (s scene) connect(addrs ...string) *driver {
	s.Helper()
	d := s.start()
	d.send("connect", fields{"addrs": addrs, "timeout": harness.Patience.Milliseconds()}).value()
	return d
}

func (d *driver) read(output io.Reader) {
	defer close(d.gone)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		decoder := json.NewDecoder(bytes.NewReader(lines.Bytes()))
		decoder.UseNumber()
		var m message
		if decoder.Decode(&m) != nil || !d.deliver(m) {
			d.Errorf("the driver wrote a line that was not expected: %s", lines.Bytes())
		}
	}
}

func (d *driver) deliver(m message) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if m.ID < 1 || m.ID > len(d.calls) {
		return false
	}
	to := d.calls[m.ID-1].replies
	if m.Event != "" {
		to = d.calls[m.ID-1].events
	}
	select {
	case to <- m:
		return true
	default:
		return false
	}
}

// send writes a request, and does not wait for the reply.
func (d *driver) send(op string, all ...fields) *call {
	d.Helper()
	d.mu.Lock()
	c := &call{driver: d, id: len(d.calls) + 1, replies: make(chan message, 1), events: make(chan message, 16)}
	d.calls = append(d.calls, c)
	d.mu.Unlock()
	c.request = fields{"id": c.id, "op": op}
	for _, f := range all {
		maps.Copy(c.request, f)
	}
	if err := d.input.Encode(c.request); err != nil {
		d.Fatalf("sending %v: %v", c.request, err)
	}
	return c
}

// ask asks for the scene's own lock, with a lease that lasts for ever, unless options say otherwise.
func (d *driver) ask(options ...fields) lease {
	d.Helper()
	return lease{d.send("lock", append([]fields{{"names": []string{d.Name()}, "ttl": forever}}, options...)...)}
}

// lock is ask, and waits for the grant.
func (d *driver) lock(options ...fields) lease {
	d.Helper()
	l := d.ask(options...)
	l.token()
	return l
}

func (d *driver) pause()  { d.process.Signal(syscall.SIGSTOP) }
func (d *driver) resume() { d.process.Signal(syscall.SIGCONT) }

// call is a request that has been sent.
type call struct {
	driver          *driver
	id              int
	request         fields
	replies, events chan message
	reply           *message // once it has been read
}

func (c *call) next(from <-chan message, what string) (m message) {
	c.driver.Helper()
	select {
	case m = <-from:
	case <-c.driver.gone:
		c.driver.Fatalf("the driver exited before %s %v", what, c.request)
	case <-time.After(harness.Patience):
		c.driver.Fatalf("gave up waiting for %s %v", what, c.request)
	}
	return m
}

// outcome waits for the reply, which may be an error.
func (c *call) outcome() message {
	c.driver.Helper()
	if c.reply == nil {
		c.reply = new(c.next(c.replies, "the reply to"))
	}
	return *c.reply
}

// value waits for a reply that is no error.
func (c *call) value() any {
	c.driver.Helper()
	reply := c.outcome()
	if reply.Error != "" {
		c.driver.Fatalf("%v failed with %s: %s", c.request, reply.Error, reply.Message)
	}
	return reply.Value
}

// gives expects a value, as it prints.
func (c *call) gives(want any) {
	c.driver.Helper()
	c.driver.want(fmt.Sprint("the reply to ", c.request), c.value(), want)
}

// fails expects one of some errors.
func (c *call) fails(names ...string) {
	c.driver.Helper()
	if reply := c.outcome(); !slices.Contains(names, reply.Error) {
		c.driver.Fatalf("the reply to %v is %+v, want the error %s", c.request, reply, strings.Join(names, " or "))
	}
}

// failsSaying expects any error that has a text in its message.
func (c *call) failsSaying(text string) {
	c.driver.Helper()
	if reply := c.outcome(); reply.Error == "" || !strings.Contains(reply.Message, text) {
		c.driver.Fatalf("the reply to %v is %+v, want an error that says %q", c.request, reply, text)
	}
}

// event waits for the next event, and returns its value.
func (c *call) event(name string) any {
	c.driver.Helper()
	event := c.next(c.events, "the event "+name+" from")
	c.driver.want("the event", event.Event, name)
	return event.Value
}

// number waits for a reply that is an integer.
func (c *call) number() int64 {
	c.driver.Helper()
	text, _ := c.value().(json.Number)
	number, err := text.Int64()
	if err != nil {
		c.driver.Fatalf("the reply to %v is %#v, want an integer", c.request, c.value())
	}
	return number
}

// lease is a "lock" or a "campaign" request.
type lease struct{ *call }

// token waits for the grant.
func (l lease) token() int64 {
	l.driver.Helper()
	return l.number()
}

func (l lease) send(op string, more ...fields) *call {
	l.driver.Helper()
	return l.driver.send(op, append(more, fields{"lease": l.id})...)
}

func (l lease) held() *call                 { return l.send("held") }
func (l lease) do(command ...string) *call  { return l.send("do", fields{"command": command}) }
func (l lease) attach(keys ...string) *call { return l.send("attach", fields{"keys": keys}) }
func (l lease) put(key, value string) *call { return l.send("put", fields{"key": key, "value": value}) }

func (l lease) transaction(commands ...[]string) *call {
	return l.send("transaction", fields{"commands": commands})
}

// unlock waits for the lease to be granted, and then released.
func (l lease) unlock() {
	l.driver.Helper()
	l.token()
	l.send("unlock").value()
}

// unlockFindsLoss is for a lease that has ended unnoticed. A release that is slow enough to be
// sent twice cannot tell that from its own first try, and succeeds.
func (l lease) unlockFindsLoss() {
	l.driver.Helper()
	const hedgeDelay = 300 * time.Millisecond // that of all the clients
	began := time.Now()
	release := l.send("unlock")
	if reply := release.outcome(); reply.Error != "LockLost" && (reply.Error != "" || time.Since(began) < hedgeDelay) {
		l.driver.Fatalf("the reply to %v is %+v, want the error LockLost", release.request, reply)
	}
}
