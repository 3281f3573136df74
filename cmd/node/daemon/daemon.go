// Package daemon is the node's process: its flags, wiring and signals. It stands
// apart from package main so that tests can run the same node in a world that
// misbehaves, with no switch for that in the released program.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/cli/password"
	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/internal/sys/reclaim"
	"github.com/latchkey-kv/latchkey/server"
)

// Main runs a node, as its flags say, until it is told to stop.
func Main(version string, environment cluster.Environment) {
	syscall.Umask(0o077) // Raft would let every user read its snapshots
	reclaim.ManageHeap()
	process.RelaxTimers()
	if len(os.Args) > 1 && os.Args[1] == "recover" {
		recoverCluster(os.Args[2:], environment)
		return
	}
	var f flags
	kong.Parse(&f, options(version)...)
	log := f.openLog()
	config := cluster.Config{
		ID:              f.ID,
		Dir:             f.Dir,
		LogStore:        f.LogStore,
		ElectionTimeout: f.ElectionTimeout,
		RequestTimeout:  f.RequestTimeout,
		SnapshotBytes:   f.SnapshotBytes,
		Memory:          f.MemoryLimit.enforce(),
		Join:            string(f.Join),
		Release:         fsm.Release{Version: version, Level: min(f.MaxLevel, level.Latest)},
		Logger:          log.Logger,
		Fatal:           log.fatal,
		Environment:     environment,
	}
	if err := f.run(version, config, log); err != nil {
		log.fatal(err)
	}
	log.close()
}

func (f *flags) run(version string, config cluster.Config, log *processLog) (err error) {
	told, stopListening := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stopListening()

	var secret string
	if f.PasswordFile != "" {
		if secret, err = password.ReadFile(f.PasswordFile); err != nil {
			return fmt.Errorf("--password-file: %w", err)
		}
	}
	clients, err := listen(f.Listen, secret != "" || f.Insecure, "give --password-file, or --insecure to let anyone in")
	if err != nil {
		return fmt.Errorf("cannot listen for clients: %w", err)
	}
	if err := f.listenForPeers(&config); err != nil {
		return fmt.Errorf("cannot listen for peers: %w", err)
	}
	isAddressGuessed := f.advertise(&config, clients)
	certificates, err := f.secure(told, &clients, &config)
	if err != nil {
		return err
	}
	web, err := f.listenForHTTP(secret != "" || f.Insecure, certificates, &config)
	if err != nil {
		return err
	}

	service, err := Start(config, server.Config{
		Password: secret, Version: version, DroppedLogLines: log.queue.Dropped, IsAddressGuessed: isAddressGuessed,
	}, clients, f.TLSCA != "")
	if err != nil {
		return err
	}
	stopWeb := web.serve(service.Node, service.Server, version)
	err = service.Wait(told)

	stopListening() // a second signal ends the process at once
	config.Logger.Info("stopping")
	stopWeb() // first, so that no new client is routed here
	service.Stop()
	return err
}

func (f *flags) listenForPeers(config *cluster.Config) (err error) {
	config.Peers = f.Peers
	where := cmp.Or(f.PeerListen, address(f.Peers[f.ID]))
	if where != "" {
		const remedy = "give --tls-cert, --tls-key and --tls-ca, or --insecure to let anyone who reaches it change the data"
		if config.PeerListener, err = listen(where, f.TLSCA != "" || f.Insecure, remedy); err != nil {
			return err
		}
		where = address(reachable(where, config.PeerListener))
	}
	config.PeerAddress = string(cmp.Or(f.PeerAdvertise, address(f.Peers[f.ID]), where, members.NoAddress))
	if config.Peers == nil {
		config.Peers = map[string]string{}
	}
	config.Peers[f.ID] = config.PeerAddress
	return nil
}

// listen refuses an address that other machines can reach, unless it may be exposed.
func listen(where address, mayExpose bool, remedy string) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", string(where))
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && !mayExpose {
		return nil, fmt.Errorf("%s is not a loopback address: %s", where, remedy)
	}
	return net.ListenTCP("tcp", resolved)
}

// reachable returns the address at which others find a listener. A host's name is
// kept, since a certificate may be for that, and stands in for a wildcard.
func reachable(given address, listener net.Listener) string {
	bound := listener.Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(string(given))
	if name, err := os.Hostname(); bound.IP.IsUnspecified() && err == nil {
		host = name
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.Port))
}
