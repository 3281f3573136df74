package master

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

func TestOnlyARefusalShowsThatAMasterHasEnded(t *testing.T) {
	listen := func(serve func(net.Conn)) string {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
				serve(socket)
				_ = socket.Close()
			}
		}()
		return listener.Addr().String()
	}
	silent := func(socket net.Conn) { _, _ = io.Copy(io.Discard, socket) }
	answering := func(socket net.Conn) {
		_, _ = io.WriteString(socket, "-ERR this port needs TLS\r\n")
		silent(socket)
	}
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	for name, address := range map[string]string{
		"answers":           listen(answering),
		"is silent":         listen(silent),
		"cannot be dialled": "127.0.0.1:99999",
	} {
		if refusesClients(t.Context(), dial, address) {
			t.Errorf("a master whose address %s is taken to have ended", name)
		}
	}
	// The leader asks again and again, so an attempt that a busy machine delays does no harm.
	emptyProxy := listen(func(net.Conn) {})
	if !sched.Poll(t.Context(), time.Millisecond, 30*dismissalTime, func() bool { return refusesClients(t.Context(), dial, emptyProxy) }) {
		t.Error("a proxy with nothing behind it is taken for a master")
	}
}
