// Package monitor is a node's HTTP port: metrics, health checks, profiles and the
// status page. It changes nothing, and shows no key or value.
package monitor

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/server/stats"
)

const (
	// leaderTimeout outlasts an election, and is within a prober's usual timeout.
	leaderTimeout = 900 * time.Millisecond
	// clientTimeout is how long a connection may be idle, or take over a request.
	clientTimeout = 30 * time.Second
	// replyTimeout is lengthened by pprof for the time that a profile is to take.
	replyTimeout = time.Minute
	headerBytes  = 32 << 10
)

var errBusy = errors.New("this node is busy with a slow command")

// Node is what a monitor asks of the cluster.
type Node interface {
	Status() cluster.Status
	Followers() []cluster.Follower
	AskLeader() []cluster.Follower
	Reaches(id string) bool
	Figures() fsm.Figures
	Now() logical.Time
	Inspect(look func(m *fsm.Machine, now logical.Time))
	CatchUp() (logical.Time, error)
	CatchUpUsers(timeout time.Duration) error
	IsLoading() bool
	SnapshotFailures() int64
	DiskSpace() (vfs.Space, error)
}

// Server is what a monitor asks of the node's server.
type Server interface {
	Stats() *stats.Stats
	Clients() (connected, blocked int)
	DroppedLogLines() int64
	LogIn(from, name, password string, catchUp func() error) (*acl.User, error)
	Permits(user *acl.User, args ...string) bool
}

// Config is what a monitor watches.
type Config struct {
	Node    Node
	Server  Server
	Meter   *Meter
	Version string
	// Memory is what the node may use.
	Memory limits.Memory
	// TLS and CertificateExpiry are nil on a node without a certificate.
	TLS               *tls.Config
	CertificateExpiry func() time.Time
	Profiles          bool
	Logger            hclog.Logger
}

type monitor struct {
	Config
	traffic traffic
}

// Start answers on a listener, until stop is called.
func Start(listener net.Listener, config Config) (stop func()) {
	m := &monitor{Config: config}
	if config.TLS != nil {
		listener = tls.NewListener(listener, config.TLS)
	}
	web := &http.Server{
		Handler: m.routes(), ReadTimeout: clientTimeout, WriteTimeout: replyTimeout, MaxHeaderBytes: headerBytes,
		ErrorLog: config.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.traffic.follow(ctx, config.Server.Stats().Calls, config.Meter) })
	running.Go(func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			config.Logger.Error("no longer answering HTTP", "reason", err)
		}
	})
	return func() {
		cancel()
		web.Close()
		running.Wait()
	}
}

func (m *monitor) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry(), promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", m.serveHealth)
	mux.HandleFunc("GET /readyz", m.serveReadiness)
	mux.HandleFunc("GET /{$}", m.servePage)
	mux.HandleFunc("GET /page/{name}", serveAsset)
	mux.HandleFunc("GET /status.json", m.serveStatus)
	if m.Profiles {
		for path, handler := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
			mux.Handle("GET /debug/pprof/"+path, m.needing("debug", handler))
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

var errNoLeader = errors.New("this node has no leader with a majority, or has not caught up with it")

// catchUp waits briefly for a read index.
func (m *monitor) catchUp() error {
	done := make(chan error, 1)
	go func() { // it ends within the request timeout
		_, err := m.Node.CatchUp()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return nil
		}
	case <-time.After(leaderTimeout):
	}
	if m.Node.Status().IsBusy {
		return errBusy
	}
	return errNoLeader
}

func (m *monitor) serveHealth(w http.ResponseWriter, _ *http.Request) {
	if m.Node.IsLoading() {
		http.Error(w, "this node has just started, and is loading its data", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// serveReadiness counts a node that is busy with a slow command as ready. All nodes are busy
// together, and a balancer that dropped them all would stop the renewals.
func (m *monitor) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := m.catchUp(); err != nil && !errors.Is(err, errBusy) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
