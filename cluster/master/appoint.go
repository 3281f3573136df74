package master

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// dialTimeout is how long the leader waits to learn whether a master's ports are open.
const dialTimeout = 200 * time.Millisecond

// Succession is a leader's watch over the master, for one term. The leader appoints
// itself, because its clients' commands have the shortest way to go.
type Succession struct {
	*Tracker
	// ackedAt returns when a member last answered the leader.
	ackedAt func(id string) time.Time
	// These are what the leader has last seen of the master. They outlast its membership.
	heardAt       time.Time
	peerAddresses []string
}

// Succession begins a leader's watch.
func (t *Tracker) Succession(termBegan time.Time, ackedAt func(id string) time.Time) *Succession {
	return &Succession{Tracker: t, ackedAt: ackedAt, heardAt: termBegan}
}

// Due returns this node's appointment, if the present master has stopped serving.
func (s *Succession) Due(ctx context.Context) (fsm.Appointment, bool) {
	master, appointment := s.Current(), s.config.Self
	appointment.Incarnation = s.config.Incarnation()
	return appointment, appointment.Incarnation != 0 && !s.retiring.Load() && s.hasStopped(ctx, master)
}

func (s *Succession) hasStopped(ctx context.Context, master fsm.Master) bool {
	switch {
	case master.Epoch == 0 || master.Stage == fsm.Stopped:
		return true
	case master.Node == s.config.Self.Node:
		return false
	case s.identifyRun(master, time.Time{}) == laterRun:
		return true
	}
	if ackedAt := s.ackedAt(master.Node); ackedAt.After(s.heardAt) {
		s.heardAt = ackedAt
	}
	if time.Since(s.heardAt) > longestSilence(master) {
		return true
	}
	if link := s.config.Members.Links()[master.Node]; link != nil {
		s.peerAddresses = s.config.Members.Locate(master.Node).Addresses
		// The connections of a process that ends are closed, and do not time out.
		if state := link.State(); state.IsUp || state.TimedOut {
			return false
		}
	}
	return refusesPeers(ctx, s.config.Dial, s.peerAddresses) && refusesClients(ctx, s.config.DialClientPort, master.Address)
}

func refusesPeers(ctx context.Context, dial peer.DialFunc, addresses []string) bool {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for _, address := range addresses {
		socket, err := dial(ctx, address)
		if err == nil {
			_ = socket.Close()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return false
		}
	}
	return len(addresses) > 0
}

// refusesClients tells a node that has ended from one whose peers are refused by a firewall
// or a proxy. Any answer shows life, so it needs neither a password nor TLS. No answer shows
// nothing, since the address is for clients, and the leader may have no way to it.
func refusesClients(ctx context.Context, dial peer.DialFunc, address string) bool {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := dial(ctx, address)
	if err != nil {
		return errors.Is(err, syscall.ECONNREFUSED)
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(dismissalTime)) // if this fails, so does the read
	_, _ = io.WriteString(socket, "PING\r\n")
	_, err = socket.Read(make([]byte, 64))
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}
