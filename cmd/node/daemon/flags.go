package daemon

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/contact"
	"github.com/latchkey-kv/latchkey/cluster/raftx"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/cli/names"
	"github.com/latchkey-kv/latchkey/internal/cli/versionflag"
)

// shortestTimeout is the least that leaves time for a sync and a round trip.
const shortestTimeout = 20 * time.Millisecond

func options(version string) []kong.Option {
	return []kong.Option{
		kong.Name("latchkey-node"),
		kong.Description("One node of a Latchkey cluster. With no flags it is a cluster of one. " +
			"For a cluster that has lost its majority, see 'latchkey-node recover --help'."),
		kong.DefaultEnvars("LATCHKEY"),
		kong.Vars{
			"version": version, "snapshotBytes": strconv.Itoa(raftx.DefaultSnapshotBytes), "latestLevel": fmt.Sprint(level.Latest),
			"requestTimeout": contact.DefaultRequestTimeout.String(),
		},
	}
}

type flags struct {
	EnvFile envFile `env:"-" placeholder:"FILE" help:"A file of NAME=value lines, with the variables below."`

	ID       string           `default:"n1" help:"This node's name."`
	Dir      string           `default:"latchkey-data" help:"The data directory."`
	LogStore storage.LogStore `placeholder:"wal|bolt" help:"How a new data directory keeps its log: wal, the default, or bolt, which is slower."`

	Listen        address `default:"127.0.0.1:6379" help:"The address for clients."`
	Advertise     address `placeholder:"HOST:PORT" help:"The address at which clients reach this node, if not --listen."`
	PeerListen    address `placeholder:"HOST:PORT" help:"The address for the other nodes, if not this node's in --peers."`
	PeerAdvertise address `placeholder:"HOST:PORT" help:"The address at which the other nodes reach this one, if not --peer-listen."`
	Peers         peers   `placeholder:"ID=HOST:PORT,..." help:"The founding members' peer addresses, this node's included. Once the cluster exists, it only updates their addresses."`
	Join          address `placeholder:"HOST:PORT" help:"Join the cluster of the member with this peer address. It has no effect once the node has joined."`

	ElectionTimeout time.Duration `default:"300ms" help:"How long a leader may be silent before it is replaced."`
	RequestTimeout  time.Duration `default:"${requestTimeout}" help:"How long a command waits for a leader and a majority. Keep it below the clients' own timeout."`
	SnapshotBytes   int64         `default:"${snapshotBytes}" help:"The least that the log grows between two snapshots."`

	MemoryLimit memoryLimit `placeholder:"SIZE" help:"What this node may use, such as 4GB. By default the least of the host's memory, the cgroup's limit and the process's own limits."`

	MaxLevel level.Level `default:"${latestLevel}" help:"The highest level of behaviour that this node lets its cluster reach. A lower one keeps the way back to an older release open."`

	PasswordFile string `placeholder:"FILE" help:"A file with the password that clients must give."`
	Insecure     bool   `help:"Allow addresses other than loopback without a password or encryption."`
	tlsFlags
	httpFlags

	LogLevel string           `default:"info" help:"One of trace, debug, info, warn, error and off."`
	LogJSON  bool             `name:"log-json" help:"Log in JSON."`
	Version  versionflag.Flag `env:"-" help:"Print the version."`
}

// Validate is called by kong once the flags are read.
func (f *flags) Validate() error {
	f.ID = strings.TrimSpace(f.ID)
	f.LogStore = storage.LogStore(strings.ToLower(strings.TrimSpace(string(f.LogStore))))
	switch {
	case names.CheckNode(f.ID) != nil:
		return fmt.Errorf("--id: %w", names.CheckNode(f.ID))
	case f.Join != "" && f.PeerListen == "" && f.Peers[f.ID] == "":
		return errors.New("--join needs --peer-listen, where the other nodes will reach this one")
	case f.LogStore != "" && f.LogStore != storage.WAL && f.LogStore != storage.Bolt:
		return fmt.Errorf("--log-store %q is neither wal nor bolt", f.LogStore)
	case f.Listen == "":
		return errors.New("--listen must not be empty")
	case f.ElectionTimeout < shortestTimeout || f.RequestTimeout < shortestTimeout:
		return fmt.Errorf("--election-timeout and --request-timeout must be at least %v", shortestTimeout)
	case f.SnapshotBytes < 1 || f.SnapshotBytes > 1<<40:
		return errors.New("--snapshot-bytes must be from 1 to 2^40")
	case f.MaxLevel < level.First:
		return fmt.Errorf("--max-level must be at least %d", level.First)
	case hclog.LevelFromString(f.LogLevel) == hclog.NoLevel:
		return fmt.Errorf("--log-level %q is none of trace, debug, info, warn, error and off", f.LogLevel)
	case len(f.Peers) > 0 && f.Peers[f.ID] == "" && f.Join == "":
		return fmt.Errorf("--peers must name this node, %q, too: check --id", f.ID)
	}
	return nil
}

// address is HOST:PORT, or empty.
type address string

func (a *address) UnmarshalText(text []byte) error {
	if *a = address(strings.TrimSpace(string(text))); *a == "" {
		return nil
	}
	return names.CheckAddress(string(*a))
}

// peers maps node ids to peer addresses.
type peers map[string]string

func (p *peers) UnmarshalText(text []byte) error {
	*p = peers{}
	for item := range strings.SplitSeq(string(text), ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		id, where, _ := strings.Cut(item, "=")
		id = strings.TrimSpace(id)
		var a address
		if a.UnmarshalText([]byte(where)) != nil || a == "" || names.CheckNode(id) != nil {
			return fmt.Errorf("%q is not ID=HOST:PORT", item)
		}
		for other, taken := range *p {
			if other == id || taken == string(a) {
				return fmt.Errorf("%s=%s and %s=%s cannot both be: each node has an id and an address of its own", other, taken, id, a)
			}
		}
		(*p)[id] = string(a)
	}
	return nil
}
