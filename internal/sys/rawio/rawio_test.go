package rawio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

func connect(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		t.Fatal(err)
	}
	if far, err = listener.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestWhatAFullSocketTookArrivesAndNoMore(t *testing.T) {
	near, far := connect(t)
	sent := bytes.Repeat([]byte("0123456"), 8<<20)
	writer := New(near)
	rest := writer.TryWrite(writer.TryWrite(sent))
	if len(rest) == 0 || len(rest) == len(sent) {
		t.Fatalf("%d bytes of %d are left", len(rest), len(sent))
	}
	near.Close()
	if got, err := io.ReadAll(New(far)); err != nil || !bytes.Equal(got, sent[:len(sent)-len(rest)]) {
		t.Errorf("read %d bytes and %v, want %d", len(got), err, len(sent)-len(rest))
	}
	if len(writer.TryWrite(rest)) != len(rest) {
		t.Error("a closed socket took bytes")
	}
}

func TestAReadEndsAtItsDeadlineOrAReset(t *testing.T) {
	near, far := connect(t)
	reader, buffer := New(near), make([]byte, 1)
	_ = near.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := reader.Read(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("at the deadline: %v", err)
	}
	_, _, _ = near.SetReadDeadline(time.Time{}), far.SetLinger(0), far.Close()
	if _, err := reader.Read(buffer); !errors.As(err, new(*os.SyscallError)) {
		t.Errorf("after a reset: %v", err)
	}
}

func TestInputIsSeenAfterADeadlineAndIsLeftToRead(t *testing.T) {
	near, far := connect(t)
	socket := New(far)
	if socket.HasInput() {
		t.Fatal("a silent socket has input")
	}
	_, _ = near.Write([]byte("ab"))
	one := make([]byte, 1)
	_, _ = socket.Read(one)
	_ = far.SetReadDeadline(time.Unix(1, 0))
	if _, err := socket.Read(one); !errors.Is(err, os.ErrDeadlineExceeded) || !socket.HasInput() {
		t.Fatalf("the read gave %v, and input is %v", err, socket.HasInput())
	}
	_ = far.SetReadDeadline(time.Time{})
	if _, err := socket.Read(one); err != nil || one[0] != 'b' || socket.HasInput() {
		t.Errorf("then it gave %q and %v", one, err)
	}
}
