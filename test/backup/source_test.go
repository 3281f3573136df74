package backup

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// product is a server that can be imported, and how to find its program.
type product struct{ variable, program, version string }

var (
	redis6  = product{"REDIS6_SERVER", "redis-server", "v=6."}
	redis7  = product{"REDIS_SERVER", "redis-server", "v=7.2."}
	redis8  = product{"REDIS8_SERVER", "redis-server", "v=8."}
	valkey9 = product{"VALKEY_SERVER", "valkey-server", "v=9."}
)

// source is a real server on a port of its own, and a connection to it.
type source struct {
	*realredis.Conn
	port    int
	addr    string
	command []string
	process *harness.Process
}

func (p product) start(t *testing.T, flags ...string) *source {
	t.Helper()
	program := cmp.Or(os.Getenv(p.variable), p.program)
	if version, _ := exec.Command(program, "--version").Output(); !bytes.Contains(version, []byte(p.version)) {
		realredis.Missing(t, p.program+" "+p.version+"*, on the PATH or in "+p.variable+",")
	}
	port := harness.FreePort(t)
	s := &source{port: port, addr: harness.Address(port)}
	s.command = append([]string{program, "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", t.TempDir(), "--save", ""}, flags...)
	s.launch(t)
	return s
}

func (s *source) launch(t *testing.T, flags ...string) {
	s.process = harness.Spawn(t, exec.Command(s.command[0], append(s.command[1:], flags...)...))
	s.Conn = realredis.Dial(t, "tcp", s.addr)
}

// restart brings the server back with the same keys, and does not wait for it to load them.
func (s *source) restart(t *testing.T, flags ...string) {
	expect(t, s.Conn, "OK", "SAVE")
	s.process.Kill()
	s.launch(t, flags...)
}

func (s *source) url() string { return "redis://" + s.addr }

func (s *source) fill(t *testing.T, keys int) {
	t.Helper()
	expect(t, s.Conn, "(nil)", "EVAL", "for i = 1, ARGV[1] do redis.call('SET', 'key:' .. i, i) end", "0", strconv.Itoa(keys))
}

// await waits for the reply to a command to have a text in it.
func (s *source) await(t *testing.T, text string, command ...string) {
	t.Helper()
	harness.Eventually(t, text, func() error {
		if reply := s.Do(command...).Text; !strings.Contains(reply, text) {
			return errors.New(reply)
		}
		return nil
	})
}

// gate is an address in front of a source, which holds back one SCAN.
type gate struct {
	addr    string
	backend atomic.Pointer[source]
	// scansLeft counts down to the one that is held.
	scansLeft       atomic.Int64
	reached, opened chan struct{}
}

// importWith runs an import, and has something happen before its nth SCAN arrives.
func importWith(t *testing.T, cluster *harness.Cluster, from *source, nth int64, event func(*gate), flags ...string) (output string, status int) {
	t.Helper()
	g := &gate{addr: harness.Address(harness.FreePort(t)), reached: make(chan struct{}), opened: make(chan struct{})}
	g.backend.Store(from)
	g.scansLeft.Store(nth)
	listener, err := net.Listen("tcp", g.addr)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go g.serve(near)
		}
	}()
	open := sync.OnceFunc(func() { close(g.opened) })
	defer open()

	var printed strings.Builder
	cmd := tool(t, cluster, append([]string{"import", "redis://" + g.addr}, flags...)...)
	cmd.Stdout, cmd.Stderr = &printed, &printed
	process := harness.Spawn(t, cmd)
	harness.Eventually(t, "the import to get that far", func() error {
		select {
		case <-g.reached:
			return nil
		default:
			if !process.Running() {
				t.Fatalf("the import has ended: %s", &printed)
			}
			return errors.New("it has not")
		}
	})
	event(g)
	open()
	status = process.Wait()
	return printed.String(), status
}

func (g *gate) serve(near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", g.backend.Load().addr)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		_, _ = io.Copy(near, far)
		near.Close()
	}()
	for buffer := make([]byte, 1<<16); ; {
		n, err := near.Read(buffer)
		if bytes.Contains(buffer[:n], []byte("\r\nscan\r\n")) && g.scansLeft.Add(-1) == 0 {
			close(g.reached)
			<-g.opened
		}
		if _, writeErr := far.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
