package leader

import (
	"cmp"
	"context"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// One entry evicts no more than a few batches can add, and is applied in about as long.
	mostVictims, mostVictimBytes = 1 << 14, limits.MiB
	// At least leastCandidates are compared, however few are to go. Writes wait while up to mostCandidates are drawn.
	leastCandidates, mostCandidates = 256, 1 << 17
)

// evictor logs which keys are to be evicted, whenever they have outgrown maxmemory. Writes do not wait for it.
type evictor struct {
	replica Replica
	commit  func(fsm.Body) (fsm.Index, error)
	// worth is usage.Table.Worth.
	worth  func(keyspace.Name, logical.Time) int64
	random func() uint64
	wake   sched.Signal

	sampler    keyspace.Sampler
	candidates []keyspace.Candidate
	ranks      []rank
}

// rank is the worth of one of the candidates.
type rank struct {
	worth     int64
	candidate int
}

// need is how many keys to evict, and by what.
type need struct {
	keys  int
	order state.Order
	now   logical.Time
}

func (e *evictor) run(ctx context.Context) {
	e.sampler.Random = func(n int) int { return int(e.random() % uint64(n)) }
	for ctx.Err() == nil {
		if wanted := e.sample(ctx); wanted.keys == 0 {
			select {
			case <-e.wake:
			case <-ctx.Done():
			}
		} else if victims := e.choose(wanted); len(victims) == 0 { // it has drawn only protected keys
			sched.Sleep(ctx, pollInterval)
		} else if _, err := e.commit(victims); err != nil {
			sched.Sleep(ctx, retryInterval)
		}
	}
}

// sample draws the candidates. It asks for some more keys than those of average size would have to
// be, since the state machine stops once it has evicted enough.
func (e *evictor) sample(ctx context.Context) (wanted need) {
	e.replica.InspectUntil(ctx, func(m *fsm.Machine, now logical.Time) {
		s := m.State()
		if !s.NeedsEviction() {
			return
		}
		settings, keys := s.Settings.Eviction, (s.Keys.Bytes()-s.EvictionTarget())/s.Keys.MeanBytes()
		samples := int(min(max(settings.Samples, 1), limits.EvictionSamples))
		if settings.Policy.Order == state.AtRandom {
			samples = 1
		}
		wanted = need{min(int(keys+keys/8+1), mostVictims, mostCandidates/samples), settings.Policy.Order, now}
		e.candidates = e.sampler.Sample(e.candidates[:0], s.Keys, settings.Policy.Scope, max(wanted.keys*samples, leastCandidates))
	})
	return wanted
}

func (e *evictor) choose(wanted need) (victims fsm.Eviction) {
	defer clear(e.candidates) // their keys hold on to the values
	e.ranks = e.ranks[:0]
	for i := range e.candidates {
		e.ranks = append(e.ranks, rank{e.worthOf(&e.candidates[i], wanted), i})
	}
	slices.SortFunc(e.ranks, func(a, b rank) int { return cmp.Compare(a.worth, b.worth) })
	for bytes := 0; len(victims) < min(wanted.keys, len(e.ranks)) && bytes < mostVictimBytes; {
		victim := e.candidates[e.ranks[len(victims)].candidate].Name
		victims, bytes = append(victims, victim), bytes+len(victim.Key)
	}
	return victims
}

func (e *evictor) worthOf(c *keyspace.Candidate, wanted need) int64 {
	switch wanted.order {
	case state.AtRandom:
		return int64(e.random())
	case state.SoonestToExpire:
		return int64(c.Deadline)
	default:
		return e.worth(c.Name, wanted.now)
	}
}
