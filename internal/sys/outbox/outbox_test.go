package outbox

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

func connected(t *testing.T) (near, far net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestWritesQueueInOrderForAReaderThatIsLate(t *testing.T) {
	near, far := connected(t)
	sent := make([]byte, 48<<20)
	random := rand.NewChaCha8([32]byte{})
	_, _ = random.Read(sent)
	o := New(near)
	for rest := sent; len(rest) > 0; {
		n, err := o.Write(rest[:min(len(rest), 1<<(random.Uint64()%19))])
		if err != nil {
			t.Fatal(err)
		}
		rest = rest[n:]
	}
	if o.Pending() == 0 {
		t.Fatal("nothing was queued")
	}
	received := make([]byte, len(sent))
	if _, err := io.ReadFull(far, received); err != nil || !bytes.Equal(received, sent) {
		t.Fatalf("the bytes differ: %v", err)
	}
	if err := o.WaitBelow(1); err != nil {
		t.Fatal(err)
	}
}

func TestClosingEndsTheWaitAndFailsLaterWrites(t *testing.T) {
	near, _ := connected(t)
	o := New(near)
	if _, err := o.Write(make([]byte, 48<<20)); err != nil {
		t.Fatal(err)
	}
	near.Close()
	if o.WaitBelow(1) == nil {
		t.Error("the wait succeeded")
	}
	if _, err := o.Write([]byte("x")); err == nil {
		t.Error("a later write succeeded")
	}
}
