package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

const (
	serverAddress = "10.0.0.2:80"
	latency       = time.Millisecond
)

// scene is a client and a server, with one connection.
type scene struct {
	*Network
	t              *testing.T
	client, server *Process
	listener       net.Listener
	near, far      *Conn
}

func play(t *testing.T, test func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{Network: New(1), t: t}
		s.client = s.AddHost(netip.MustParseAddr("10.0.0.1"), latency).Start()
		s.server = s.AddHost(netip.MustParseAddr("10.0.0.2"), latency).Start()
		s.listener = s.server.Listen(80)
		near, err := s.client.Dial(t.Context(), serverAddress)
		s.expect("dialling", err, nil)
		far, err := s.listener.Accept()
		s.expect("accepting", err, nil)
		s.near, s.far = near.(*Conn), far.(*Conn)
		test(s)
	})
}

func (s *scene) expect(what string, got, want error) {
	s.t.Helper()
	if !errors.Is(got, want) {
		s.t.Fatalf("%s gave %v, want %v", what, got, want)
	}
}

func (s *scene) write(c *Conn, text string) {
	s.t.Helper()
	_, err := io.WriteString(c, text)
	s.expect("writing", err, nil)
}

// drain expects a text within a second, and then an error. nil stands for io.EOF.
func (s *scene) drain(c *Conn, text string, end error) {
	s.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Second))
	got, err := io.ReadAll(c)
	if string(got) != text {
		s.t.Fatalf("read %q, want %q", got, text)
	}
	s.expect("reading", err, end)
}

func (s *scene) dial() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Second)
	defer cancel()
	_, err := s.client.Dial(ctx, serverAddress)
	return err
}

func TestAHalfClosedConnectionStillCarriesReplies(t *testing.T) {
	play(t, func(s *scene) {
		s.write(s.near, "question")
		s.expect("closing", s.near.CloseWrite(), nil)
		if s.far.HasInput() || s.far.HasEnded() {
			s.t.Error("the bytes took no time")
		}
		s.drain(s.far, "question", nil)
		s.write(s.far, "answer")
		s.drain(s.near, "answer", os.ErrDeadlineExceeded)
	})
}

func TestWhatIsHeldUpArrivesInOrderEvenAfterItsSendersDeath(t *testing.T) {
	play(t, func(s *scene) {
		s.Delay(s.client.host, s.server.host, 100*time.Millisecond)
		s.write(s.near, "a")
		s.Heal(s.client.host)
		s.write(s.near, "b")
		time.Sleep(time.Second)
		s.Block(s.client.host, s.server.host)
		s.write(s.near, "c")
		s.expect("dialling", s.dial(), context.DeadlineExceeded)
		s.client.Kill()
		s.drain(s.far, "ab", os.ErrDeadlineExceeded)
		time.AfterFunc(time.Second/2, func() { s.Heal(s.client.host) })
		s.drain(s.far, "c", nil)
	})
}

func TestADeadProcessRefusesAndAHostWithNoPowerIsSilent(t *testing.T) {
	play(t, func(s *scene) {
		s.server.Kill()
		s.expect("dialling", s.dial(), syscall.ECONNREFUSED)
		s.drain(s.near, "", nil)
		s.write(s.near, "the first is taken")
		_, err := s.near.Write([]byte("x"))
		s.expect("writing again", err, syscall.EPIPE)
	})
	play(t, func(s *scene) {
		s.write(s.far, "lost")
		s.server.CutPower()
		s.expect("dialling", s.dial(), context.DeadlineExceeded)
		s.drain(s.near, "", os.ErrDeadlineExceeded)
		s.server.host.Start()
		s.drain(s.near, "", syscall.ECONNRESET)
	})
}

func TestAWriterWaitsForRoomUntilItsDeadline(t *testing.T) {
	play(t, func(s *scene) {
		_ = s.near.SetWriteDeadline(time.Now().Add(time.Second))
		n, err := s.near.Write(make([]byte, 2*windowBytes))
		s.expect("writing", err, os.ErrDeadlineExceeded)
		_ = s.near.SetWriteDeadline(time.Time{})
		if n != windowBytes || len(s.near.TryWrite([]byte("x"))) != 1 {
			s.t.Errorf("%d bytes were taken, or one more", n)
		}
		go func() {
			_, _ = s.near.Write(make([]byte, 3*windowBytes))
			_ = s.near.Close()
		}()
		if read, err := io.Copy(io.Discard, s.far); read != 4*windowBytes || err != nil {
			s.t.Errorf("read %d bytes, and then %v", read, err)
		}
	})
}

func TestACutBreaksTheNextWriteInTwo(t *testing.T) {
	play(t, func(s *scene) {
		s.write(s.near, "whole ")
		s.Cut(s.server.host, s.client.host)
		s.write(s.near, "halved")
		s.drain(s.far, "whole hal", syscall.ECONNRESET)
		s.drain(s.near, "", syscall.ECONNRESET)
		s.expect("dialling", s.dial(), nil)
	})
}

func TestAPausedProcessReadsNothingAndIsNotHeard(t *testing.T) {
	play(t, func(s *scene) {
		s.server.Pause()
		s.write(s.near, "in")
		s.write(s.far, "out")
		s.expect("dialling", s.dial(), nil)
		s.drain(s.near, "", os.ErrDeadlineExceeded)
		began := time.Now()
		time.AfterFunc(time.Minute, s.server.Resume)
		if n, _ := s.far.Read(make([]byte, 9)); n != 2 || time.Since(began) != time.Minute {
			s.t.Errorf("read %d bytes after %v", n, time.Since(began))
		}
		s.drain(s.near, "out", os.ErrDeadlineExceeded)
	})
}

func TestADeadlineInThePastWakesAReader(t *testing.T) {
	play(t, func(s *scene) {
		time.AfterFunc(time.Second, func() { _ = s.near.SetReadDeadline(time.Unix(1, 0)) })
		_, err := s.near.Read(make([]byte, 1))
		s.expect("reading", err, os.ErrDeadlineExceeded)
	})
}
