package daemon

import (
	"errors"
	"fmt"
	"net"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/internal/cli/certs"
	"github.com/latchkey-kv/latchkey/internal/sys/lobby"
	"github.com/latchkey-kv/latchkey/server"
	"github.com/latchkey-kv/latchkey/server/monitor"
)

type httpFlags struct {
	HTTPListen address `name:"http-listen" placeholder:"HOST:PORT" help:"The address for metrics, health checks and the status page. Off unless set."`
	Pprof      bool    `help:"Serve Go's profiles to admins, under /debug/pprof/ on --http-listen."`
}

// httpPort is a monitor that has its port, and waits for its node to open. The
// nil httpPort does nothing.
type httpPort struct {
	listener net.Listener
	config   monitor.Config
}

// listenForHTTP also gives the node its Meter. store may be nil.
func (f *httpFlags) listenForHTTP(mayExpose bool, store *certs.Store, node *cluster.Config) (*httpPort, error) {
	if f.HTTPListen == "" {
		if f.Pprof {
			return nil, errors.New("--pprof needs --http-listen")
		}
		return nil, nil
	}
	listener, err := listen(f.HTTPListen, mayExpose, "give --password-file, or --insecure to show anyone the status page")
	if err != nil {
		return nil, fmt.Errorf("cannot listen for HTTP: %w", err)
	}
	config := monitor.Config{Meter: monitor.NewMeter(), Memory: node.Memory, Profiles: f.Pprof, Logger: node.Logger}
	if node.Meter = config.Meter; store != nil {
		config.TLS, config.CertificateExpiry = store.ForClients(), store.Expiry
	}
	return &httpPort{lobby.Listen(listener), config}, nil
}

func (p *httpPort) serve(node *cluster.Node, s *server.Server, version string) (stop func()) {
	if p == nil {
		return func() {}
	}
	p.config.Node, p.config.Server, p.config.Version = node, s, version
	p.config.Logger.Info("listening for HTTP", "address", p.listener.Addr().String())
	return monitor.Start(p.listener, p.config)
}
