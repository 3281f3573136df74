package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/lobby"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/quota"
	"github.com/latchkey-kv/latchkey/server/stats"
)

const (
	// acceptPause is the wait after a failed accept, as for lack of descriptors.
	acceptPause = 50 * time.Millisecond
	// farewell is how long a client that is being dropped gets to read its replies.
	farewell = time.Second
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

// Server is all the client connections of one node.
type Server struct {
	config  Config
	node    *cluster.Node
	started time.Time
	runID   string
	port    int

	table *command.Table
	// stateless is all that a Stateless command gets to see.
	stateless *state.State
	// settings are those of the last entry applied.
	settings atomic.Pointer[state.Settings]
	// isFull is whether that entry left the keys past maxmemory.
	isFull atomic.Bool
	// smallestMemory is the least limit of this node and those on record there.
	smallestMemory atomic.Int64
	// users are those of that entry too, and filePassword is the hash of Config.Password, if there is one.
	users        atomic.Pointer[acl.Users]
	usersChanged chan struct{}
	filePassword acl.Hash

	waits      waits
	hub        push.Hub
	announcer  announcer
	tracker    push.Tracker
	askedNames askedNames
	stats      *stats.Stats
	slowLog    stats.SlowLog
	denials    stats.DenialLog

	lastTicket atomic.Uint64

	pool *quota.Pool
	// ownDescriptors is what the node needs for itself, and lobby has the connections
	// that are being refused or closed.
	ownDescriptors atomic.Int64
	lobby          lobby.Lobby

	mu     sync.Mutex
	conns  map[int64]*conn
	lastID int64

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a Server. Its Observer must be given to the node that it will Serve.
func New(config Config) *Server {
	s := &Server{config: config, started: time.Now(), runID: rand.Text(), table: Table(), conns: map[int64]*conn{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.stateless = state.New(0, 0, level.Latest, state.NoObserver{})
	s.settings.Store(&s.stateless.Settings)
	s.users.Store(s.stateless.Users)
	s.usersChanged = make(chan struct{}, 1)
	if config.Password != "" {
		s.filePassword = acl.HashOf(config.Password)
	}
	s.pool = quota.New(config.Memory.Clients(), s.isOverrun)
	s.takeMemoryLimits(s.stateless)
	s.tracker.MaxBytes = config.Memory.TrackedKeys()
	s.stateless.LocalAudience = &s.hub
	s.waits.init()
	s.announcer.init()
	s.stats = stats.New(commandNames(s.table))
	return s
}

// Serve accepts clients until Shutdown.
func (s *Server) Serve(node *cluster.Node, listener net.Listener) error {
	s.node, s.port = node, listener.Addr().(*net.TCPAddr).Port
	s.lastID = idBase(node.Status().NodeID)
	context.AfterFunc(s.ctx, func() { listener.Close() })
	s.spawn(s.announceUsers)
	s.ownDescriptors.Store(int64(node.Descriptors()))
	s.spawn(s.keepDescriptors)
	s.spawn(s.announceSubscribers)
	s.spawn(s.probeClients)
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.isStopping():
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.config.Logger.Warn("cannot accept a client", "reason", err)
			time.Sleep(acceptPause)
		}
	}
}

func (s *Server) admit(socket net.Conn) {
	c, most := newConn(s, socket), s.maxClients()
	s.mu.Lock()
	full := len(s.conns) >= most
	if !full {
		s.lastID++
		c.id, s.conns[s.lastID] = s.lastID, c
	}
	s.mu.Unlock()
	if full {
		s.refuse(c)
	} else {
		s.stats.Connections.Add(1)
	}
	if !s.spawn(c.serve) {
		socket.Close()
	}
}

// spawn starts a goroutine that Shutdown waits for, unless that has begun.
func (s *Server) spawn(work func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStopping() {
		return false
	}
	s.running.Go(work)
	return true
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
}

func (s *Server) conn(id int64) *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns[id]
}

// clients returns the connections, oldest first.
func (s *Server) clients() []*conn {
	s.mu.Lock()
	all := slices.Collect(maps.Values(s.conns))
	s.mu.Unlock()
	slices.SortFunc(all, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	return all
}

func (s *Server) newTicket() ticket.Serial { return ticket.Serial(s.lastTicket.Add(1)) }

func (s *Server) isStopping() bool { return s.ctx.Err() != nil }

func (s *Server) countClients() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}
