package cluster

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// dialPatience is how long the leader waits to learn whether a master's ports are open.
const dialPatience = 2 * beat

// sighting is what the leader has last seen of the master. It outlasts the master's membership.
type sighting struct {
	heardAt       time.Time
	peerAddresses []string
}

// runMastership makes this node the master once the present one has stopped serving.
// The leader is chosen because its clients' commands have the shortest way to go.
func (l *leadership) runMastership() {
	n, last := l.node, sighting{heardAt: l.began}
	for running := true; running && !n.mastership.retiring.Load(); running = nextBeat(l.ctx) {
		master, incarnation := n.mastership.get(), n.proposer.currentIncarnation()
		if incarnation == 0 || !n.Level().Has(level.ReplicatedMaster) || !l.hasStopped(master, &last) {
			continue
		}
		appointment := fsm.Appointment{
			Node: n.config.ID, Incarnation: incarnation, Address: n.config.ClientAddress, CutOffMillis: n.cutOffTime().Milliseconds(),
		}
		if _, err := l.commit(appointment); err == nil {
			n.config.Logger.Info("this node is now the master that Sentinel clients are sent to")
		}
	}
}

func (l *leadership) hasStopped(master fsm.Master, last *sighting) bool {
	n := l.node
	switch {
	case master.Epoch == 0 || master.Stage == fsm.Stopped:
		return true
	case master.Node == n.config.ID:
		return false
	case n.identifyRun(master) == laterRun:
		return true
	}
	l.mu.Lock()
	ackedAt := l.follower(master.Node).ackedAt
	l.mu.Unlock()
	if ackedAt.After(last.heardAt) {
		last.heardAt = ackedAt
	}
	if time.Since(last.heardAt) > longestSilence(master) {
		return true
	}
	if link := n.link(master.Node); link != nil {
		last.peerAddresses = n.locate(master.Node).Addresses
		// The connections of a process that ends are closed, and do not time out.
		if state := link.State(); state.IsUp || state.TimedOut {
			return false
		}
	}
	return l.refusesPeers(last.peerAddresses) && l.refusesClients(master.Address)
}

func (l *leadership) refusesPeers(addresses []string) bool {
	ctx, cancel := context.WithTimeout(l.ctx, dialPatience)
	defer cancel()
	for _, address := range addresses {
		socket, err := l.node.config.Dial(ctx, address)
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
func (l *leadership) refusesClients(address string) bool {
	ctx, cancel := context.WithTimeout(l.ctx, dialPatience)
	defer cancel()
	socket, err := l.node.config.DialClientPort(ctx, address)
	if err != nil {
		return errors.Is(err, syscall.ECONNREFUSED)
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(dismissalTime)) // if this fails, so does the read
	_, _ = io.WriteString(socket, "PING\r\n")
	_, err = socket.Read(make([]byte, 64))
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}
