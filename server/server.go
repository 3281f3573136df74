package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/server/admin"
	"github.com/latchkey-kv/latchkey/server/auth"
	"github.com/latchkey-kv/latchkey/server/blocking"
	"github.com/latchkey-kv/latchkey/server/clients"
	"github.com/latchkey-kv/latchkey/server/info"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/pipeline"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/sentinel"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/socket"
	"github.com/latchkey-kv/latchkey/server/stats"
	"github.com/latchkey-kv/latchkey/server/subscription"
	"github.com/latchkey-kv/latchkey/server/trace"
)

const (
	// acceptPause is the wait after a failed accept, as for lack of descriptors.
	acceptPause = 50 * time.Millisecond
	// drainInterval is how often Shutdown looks for clients that are not reading their replies.
	drainInterval = time.Second
)

// Config describes a Server.
type Config struct {
	// Password, unless it is empty, is one that the default user has on this node.
	Password string
	Version  string
	// IsAddressGuessed means that the node listens on every address, and was told none to advertise.
	IsAddressGuessed bool
	// Memory is what this node may use.
	Memory limits.Memory
	Logger hclog.Logger
	// DroppedLogLines counts what Logger could not write. It may be nil.
	DroppedLogLines func() int64
}

// Node is all that the parts of a Server ask of a *cluster.Node. Each part gets only its own share.
type Node interface {
	pipeline.Node
	blocking.Node
	subscription.Node
	admin.Node
	info.Node
	sentinel.Node
	Descriptors() int
}

// Server is all the client connections of one node.
type Server struct {
	config   Config
	table    *local.Table
	handlers map[string]local.Handler[*conn]
	// stateless is all that a Stateless command gets to see.
	stateless, statelessShard *state.State

	settings    *settings.Live
	users       *auth.Users
	stats       *stats.Stats
	clients     clients.Registry
	waits       *blocking.Waits
	hub         push.Hub
	tracker     push.Tracker
	monitors    trace.Monitors
	announcer   *subscription.Announcer
	masterNames sentinel.Names

	// Serve sets these, before the first client comes.
	node      Node
	sockets   *socket.Shared
	pipelines *pipeline.Shared
	sources   *info.Sources
	// ownDescriptors is what the node needs for itself.
	ownDescriptors atomic.Int64

	// mu keeps a goroutine from being added to running once ctx has ended.
	mu      sync.Mutex
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a Server. Its Observer must be given to the node that it will Serve.
func New(config Config) *Server {
	s := &Server{config: config, users: auth.NewUsers(config.Password), waits: blocking.New()}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.table, s.handlers = commands()
	s.stateless = state.New(0, 0, level.Latest, state.NoObserver{})
	s.stateless.LocalAudience = &s.hub
	s.statelessShard = new(*s.stateless)
	s.statelessShard.Shards = shard.First("", "")
	s.settings = settings.New(config.Memory, s.stateless)
	s.stats = stats.New(s.table.Table)
	s.announcer = subscription.NewAnnouncer(s.table.Table)
	s.tracker.MaxBytes = config.Memory.TrackedKeys()
	s.masterNames.Settings = s.settings
	return s
}

// Serve accepts clients until Shutdown.
func (s *Server) Serve(node Node, listener net.Listener) error {
	s.attach(node, listener.Addr())
	context.AfterFunc(s.ctx, func() { listener.Close() })
	s.spawn(s.announceUsers)
	s.spawn(s.keepDescriptors)
	s.spawn(s.probeClients)
	s.spawn(func() { s.sources.Sample(s.ctx) })
	s.spawn(func() { s.announcer.Run(s.ctx) })
	for {
		accepted, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(accepted)
		case s.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.config.Logger.Warn("cannot accept a client", "reason", err)
			time.Sleep(acceptPause)
		}
	}
}

// attach hands the parts their node, which could not be opened without the Server's Observer.
func (s *Server) attach(node Node, address net.Addr) {
	_, port, _ := net.SplitHostPort(address.String())
	s.node, s.waits.Node, s.announcer.Node = node, node, node
	s.clients.Open(node)
	s.ownDescriptors.Store(int64(node.Descriptors()))
	s.sockets = &socket.Shared{Settings: s.settings, Stats: s.stats, Logger: s.config.Logger}
	s.pipelines = &pipeline.Shared{
		Node: node, Table: s.table.Table, Settings: s.settings, Waits: s.waits,
		Cores: pipeline.NewCores(runtime.GOMAXPROCS(0)), Stopping: s.ctx,
	}
	s.sources = &info.Sources{
		Version: s.config.Version, RunID: rand.Text(), Port: cmp.Or(port, "0"), Node: node, Server: s,
		Settings: s.settings, Stats: s.stats, Waits: s.waits, Hub: &s.hub, Tracker: &s.tracker, Clients: &s.clients,
	}
}

func (s *Server) admit(accepted net.Conn) {
	c := newConn(s, accepted)
	if s.clients.Add(c.client, s.MaxClients()) {
		s.stats.Connections.Add(1)
	} else {
		s.stats.RejectedConnections.Add(1)
		c.socket.Refuse("ERR max number of clients reached")
	}
	if !s.spawn(c.serve) {
		accepted.Close()
	}
}

// spawn starts a goroutine that Shutdown waits for, unless Shutdown has begun.
func (s *Server) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Go(work)
	return true
}

// announceUsers wakes the connections at each change of the users, so that they check their
// rights. One that logs in meanwhile shows its profile before it checks, so it cannot be missed.
func (s *Server) announceUsers() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.users.Changed:
		}
		for _, c := range s.clients.All() {
			if c.Profile().IsConfirmed {
				c.Socket.Interrupt()
			}
		}
	}
}

// Shutdown answers the requests that clients have sent, and closes every connection.
func (s *Server) Shutdown() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	for _, c := range s.clients.All() {
		c.Socket.Dismiss()
	}
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	unsent := map[*clients.Client]int{}
	for began := time.Now(); ; {
		for _, c := range s.clients.All() {
			before := unsent[c]
			unsent[c] = c.Socket.Unsent()
			if isNotReading := unsent[c] == before; before > 0 && (isNotReading || time.Since(began) > socket.LongestDrain) {
				c.Socket.Kill()
			}
		}
		select {
		case <-stopped:
			return
		case <-time.After(drainInterval):
		}
	}
}
