package scenarios

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// slowLink is a proxy on the way to a node's peer port. Unlike the rig's network, it
// works with any release's program.
type slowLink struct {
	// delay holds up each piece that is sent to the node, of up to pieceBytes.
	delay atomic.Int64
	// carried counts the bytes that have reached the node.
	carried atomic.Int64
}

const pieceBytes = 4 << 10

// newSlowLink has some founders, which must be down, dial another through a proxy.
func newSlowLink(t *testing.T, to *harness.Node, from ...*harness.Node) *slowLink {
	listener, err := net.Listen("tcp", harness.Address(harness.FreePort(t)))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	for _, node := range from {
		for i, flag := range node.Flags {
			node.Flags[i] = strings.Replace(flag, to.ID+"="+to.PeerAddr, to.ID+"="+listener.Addr().String(), 1)
		}
	}
	link := &slowLink{}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go link.carry(near, to.PeerAddr)
		}
	}()
	return link
}

func (l *slowLink) carry(near net.Conn, address string) {
	defer near.Close()
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		defer near.Close()
		_, _ = io.Copy(near, far)
	}()
	for piece := make([]byte, pieceBytes); ; {
		n, err := near.Read(piece)
		time.Sleep(time.Duration(l.delay.Load()))
		if err != nil {
			return
		}
		if _, err := far.Write(piece[:n]); err != nil {
			return
		}
		l.carried.Add(int64(n))
	}
}
