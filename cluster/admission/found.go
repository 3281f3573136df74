package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/raftx"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// waitingReportInterval is how often a blank node says what it is waiting for.
const waitingReportInterval = 5 * time.Second

// Network is how a blank node talks to others. See peer.Mesh.
type Network interface {
	Identify(node string) (peer.Remote, error)
	Join(address string, onlyIfReserved bool) (identity.Identity, error)
}

// notYet is a failure to found or join a cluster that may pass.
type notYet struct{ error }

// Enter returns once the directory belongs to a cluster, or ctx has ended.
func (s *Self) Enter(ctx context.Context, network Network, guard *Guard) error {
	for reported := time.Now(); s.Identity().IsBlank(); {
		id, err := s.tryEntering(network)
		if err == nil {
			return s.settle(id, guard)
		}
		if !errors.As(err, new(notYet)) {
			return err
		}
		if time.Since(reported) > waitingReportInterval {
			reported = time.Now()
			s.config.Logger.Warn("this node is in no cluster yet", "reason", err)
		}
		if !sched.Sleep(ctx, peer.RedialInterval) {
			break
		}
	}
	return nil
}

func (s *Self) tryEntering(network Network) (identity.Identity, error) {
	if s.config.Join != "" {
		return tryJoining(network, s.config.Join, false)
	}
	blank := s.Identity()
	var answers []identity.Identity
	var unreached error
	agreed := s.config.Release.Level
	s.foundersMemory = map[string]limits.Memory{}
	for _, node := range blank.Founders {
		if node == blank.Node {
			continue
		}
		switch answer, err := network.Identify(node); {
		case isRefusal(err):
			return blank, fmt.Errorf("check --peers: %w", err)
		case err != nil:
			unreached = errors.Join(unreached, fmt.Errorf("%s: %w", node, err))
		default:
			answers, agreed = append(answers, answer.Identity), min(agreed, answer.MaxLevel)
			s.foundersMemory[answer.Nonce] = answer.Memory
		}
	}
	id, err := blank.Found(answers, agreed)
	if i := slices.IndexFunc(answers, func(a identity.Identity) bool { return !a.IsBlank() }); err != nil && i >= 0 {
		// This node is no founder of the cluster that is there, but its name may be reserved in it.
		joined, joinErr := tryJoining(network, s.config.Peers[answers[i].Node], true)
		if !isRefusal(joinErr) {
			return joined, joinErr
		}
	}
	if err == nil && id.IsBlank() {
		err = notYet{fmt.Errorf("a new cluster is founded only once all its founders are up: %w", unreached)}
	}
	return id, err
}

func tryJoining(network Network, address string, onlyIfReserved bool) (identity.Identity, error) {
	id, err := network.Join(address, onlyIfReserved)
	if isRefusal(err) {
		err = fmt.Errorf("cannot join: %w", err)
	} else if err != nil {
		err = notYet{fmt.Errorf("joining through %s: %w", address, err)}
	}
	return id, err
}

func isRefusal(err error) bool { return errors.As(err, new(*peer.RefusedError)) }

// settle records that the directory is in a cluster. A founder's log begins with
// the founders, and a joiner's is empty.
func (s *Self) settle(id identity.Identity, guard *Guard) error {
	if err := s.checkLevel(id.Level()); err != nil {
		return err
	}
	var founders members.Configuration
	for _, node := range id.Founders {
		address, isGiven := s.config.Peers[node]
		if id.Joined > 0 {
			break
		} else if !isGiven {
			return fmt.Errorf("--peers lacks %q, a founder of cluster %s", node, id.Cluster)
		}
		founders = append(founders, members.Member{ID: node, Nonce: id.Nonces[node], Address: address})
	}
	if err := s.config.Dir.Found(id, raftx.Founding(founders), s.config.Fatal); err != nil {
		return fmt.Errorf("founding the cluster in %s: %w", s.config.Path, err)
	}
	if err := guard.begin(id); err != nil {
		return err
	}
	s.identity.Store(&id)
	return nil
}
