package server

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// vanish makes a client behave as if its host had lost power. A filter on its own socket
// drops each packet before TCP sees it, so nothing is ever acknowledged or refused.
func (c client) vanish() {
	c.t.Helper()
	socket := rawio.Bare(c.Conn.Conn).(*net.TCPConn)
	raw, err := socket.SyscallConn()
	if err = errors.Join(err, socket.SetKeepAlive(false)); err != nil {
		c.t.Fatal(err)
	}
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	harness.Eventually(c.t, "the client to fall silent", func() (err error) {
		_ = raw.Control(func(fd uintptr) {
			if unacknowledged, _ := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ); unacknowledged > 0 {
				err = errors.New("it would send its request again")
			} else {
				err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
			}
		})
		return err
	})
}

func TestLongThoseWhoWaitOnAVanishedHostAreFoundDead(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	cluster := harness.New(t, 3)
	cluster.RequireTLS()
	cluster.Start()
	s := stageOf(t, cluster)
	holder, admin := s.client(1), s.client(0)
	holder.do("LOCK.ACQUIRE job holder 600000", "(integer) …")

	// These are alive, though one says nothing and the other reads nothing.
	patient, slow := s.client(0), s.client(0)
	slow.do("SUBSCRIBE bulk", ack("subscribe", "bulk", 1))
	const messages, size = 16, 1 << 20
	for range messages {
		holder.Do("PUBLISH", "bulk", strings.Repeat("x", size))
	}

	var lost []client
	for _, wait := range []string{
		"LOCK.ACQUIRE job a 10000 WAIT 600000", "LOCK.ACQUIRE job b 10000 WAIT 600000",
		"LOCK.ACQUIRE job c 10000 WAIT 600000", "LOCK.ACQUIRE job d 10000 WAIT 600000", "BLPOP q 0",
	} {
		c := s.client(0)
		c.block(wait)
		lost = append(lost, c)
	}
	for _, channel := range []string{"quiet", "busy"} {
		c := s.client(0)
		c.do("SUBSCRIBE "+channel, ack("subscribe", channel, 1))
		lost = append(lost, c)
	}
	patient.block("LOCK.ACQUIRE job patient 10000 WAIT 600000")
	for _, c := range lost {
		c.vanish()
	}
	vanished := time.Now()
	holder.ask("PUBLISH busy unacknowledged")

	admin.await("INFO clients", `…connected_clients:3\r…`)
	if took := time.Since(vanished); took > 15*time.Second {
		t.Errorf("they were found dead after %v", took)
	}
	admin.await("PUBSUB NUMSUB quiet busy bulk", `["quiet", (integer) 0, "busy", (integer) 0, "bulk", (integer) 1]`)
	admin.do("RPUSH q job; LOCK.RELEASE job holder", integer(1), integer(1))
	patient.hear("(integer) …")
	admin.do("LLEN q", integer(1))
	for range messages {
		if got := slow.Receive().Items[2].Text; len(got) != size {
			t.Fatalf("got %d bytes", len(got))
		}
	}
}

func TestLongTCPKeepaliveFindsAnIdleClientDead(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	s := stageOf(t, harness.Start(t, 1))
	lost, idle := s.client(0), s.client(0)
	lost.do("CONFIG SET tcp-keepalive 1", "OK")
	lost.vanish()
	s.awaitClients(0, 1)
	idle.do("PING", "PONG")
}
