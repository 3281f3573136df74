package state

import (
	"math/rand/v2"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Policy is a value of maxmemory-policy.
type Policy struct {
	Name  string
	Scope keyspace.Scope
	Order Order
}

// Order says which keys a Policy evicts first.
type Order int

// The orders. One that evicts nothing still notes when each key was last used.
const (
	LeastRecentlyUsed Order = iota
	LeastFrequentlyUsed
	LeastRecentlyModified
	SoonestToExpire
	AtRandom
)

const noEviction = "noeviction"

// policies is in the order in which an error lists them.
var policies = []Policy{
	{"volatile-lru", keyspace.ExpiringKeys, LeastRecentlyUsed},
	{"volatile-lfu", keyspace.ExpiringKeys, LeastFrequentlyUsed},
	{"volatile-random", keyspace.ExpiringKeys, AtRandom},
	{"volatile-ttl", keyspace.ExpiringKeys, SoonestToExpire},
	{"volatile-lrm", keyspace.ExpiringKeys, LeastRecentlyModified},
	{"allkeys-lru", keyspace.AllKeys, LeastRecentlyUsed},
	{"allkeys-lfu", keyspace.AllKeys, LeastFrequentlyUsed},
	{"allkeys-random", keyspace.AllKeys, AtRandom},
	{"allkeys-lrm", keyspace.AllKeys, LeastRecentlyModified},
	{noEviction, keyspace.NoKeys, LeastRecentlyUsed},
}

// Eviction is the settings by which keys are evicted.
type Eviction struct {
	Policy Policy
	// Samples is how many keys are compared for each that is evicted.
	Samples int64
	// A key's counter of uses rises more slowly with LogFactor, and falls by one every DecayMinutes.
	LogFactor, DecayMinutes int64
}

const policyName = "maxmemory-policy"

var (
	policySetting = setting{names: []string{policyName}, initial: noEviction, form: oneOf(policyNames()...),
		about: "Which keys are [evicted](caching.md) to stay within `maxmemory`.",
	}.from(2, fixed(policyName, noEviction, "no key is ever evicted"))
	samplesSetting = numeric("maxmemory-samples", 5, integerIn(1, limits.EvictionSamples), func(s *Settings) *int64 { return &s.Eviction.Samples },
		"How many keys are compared for each that is evicted.").from(2, alike(noEffect, "5", anyCount, "maxmemory-samples")...)
	logFactorSetting = numeric("lfu-log-factor", 10, anyCount, func(s *Settings) *int64 { return &s.Eviction.LogFactor },
		"The higher it is, the more uses it takes to raise a key's `OBJECT FREQ`.").from(2, alike(noEffect, "10", anyCount, "lfu-log-factor")...)
	decaySetting = numeric("lfu-decay-time", 1, anyCount, func(s *Settings) *int64 { return &s.Eviction.DecayMinutes },
		"The minutes in which a key's `OBJECT FREQ` falls by one. With 0 it never falls.").from(2, alike(noEffect, "1", anyCount, "lfu-decay-time")...)
)

func policyNames() (names []string) {
	for _, p := range policies {
		names = append(names, p.Name)
	}
	return names
}

func policyNamed(name string) Policy {
	if i := slices.Index(policyNames(), name); i >= 0 {
		return policies[i]
	}
	return Policy{Name: noEviction}
}

// Usage is what one node knows of how keys are used. Nothing that is replicated may depend on it.
type Usage interface {
	// IdleSeconds and Frequency are for OBJECT, and the setters for RESTORE.
	IdleSeconds(key keyspace.Name, now logical.Time) int64
	Frequency(key keyspace.Name, now logical.Time) int64
	SetIdleSeconds(key keyspace.Name, seconds int64, now logical.Time)
	SetFrequency(key keyspace.Name, frequency int64, now logical.Time)
	// Prefetch speeds up the use of some keys that is about to follow. It passes over empty ones.
	Prefetch(db int, keys [keyspace.PrefetchLen]string)
}

// noUsage takes every key for one that has just been made.
type noUsage struct{}

func (noUsage) IdleSeconds(keyspace.Name, logical.Time) int64     { return 0 }
func (noUsage) Frequency(keyspace.Name, logical.Time) int64       { return 0 }
func (noUsage) SetIdleSeconds(keyspace.Name, int64, logical.Time) {}
func (noUsage) SetFrequency(keyspace.Name, int64, logical.Time)   {}
func (noUsage) Prefetch(int, [keyspace.PrefetchLen]string)        {}

// evictionScope is empty while an import follows a server, which makes its own evictions.
func (s *State) evictionScope() keyspace.Scope {
	if s.IsFollowing() {
		return keyspace.NoKeys
	}
	return s.Settings.Eviction.Policy.Scope
}

// NeedsEviction reports whether the keys have outgrown maxmemory, and the policy can evict any.
func (s *State) NeedsEviction() bool {
	scope := s.evictionScope()
	return scope != keyspace.NoKeys && s.exceedsMaxMemory() && s.Keys.HasEvictable(scope)
}

// EvictionTarget returns the size that an eviction brings the keys down to. It is a little under
// maxmemory, so that one entry makes room for many writes.
func (s *State) EvictionTarget() int64 {
	const sparedKeys = 1000
	limit := s.MaxMemory()
	return limit - min(limit/100, sparedKeys*s.Keys.MeanBytes())
}

// Evict removes keys in the order given, until the rest are small enough. It passes over those
// that the policy does not cover: they were chosen some entries ago.
func (s *State) Evict(victims []keyspace.Name, at *logical.Instant) {
	if !s.exceedsMaxMemory() {
		return
	}
	target := s.EvictionTarget()
	for i := 0; i < len(victims) && s.Keys.Bytes() > target; i++ {
		s.Keys.Evict(victims[i], s.evictionScope(), at)
	}
}

// stopGrowth follows an entry that found the keys at some size. It bounds them when writes outrun
// the leader's evictions: past some slack, each entry evicts as much as it has added. It takes
// no more than that, so that the leader still makes the choice when maxmemory has been lowered.
func (s *State) stopGrowth(before int64, at *logical.Instant) {
	scope, limit, bytes := s.evictionScope(), s.MaxMemory(), s.Keys.Bytes()
	if scope == keyspace.NoKeys || limit == 0 || bytes <= limit {
		return
	}
	if excess := min(bytes-before, bytes-limit-s.Memory.EvictionSlack(limit)); excess > 0 {
		s.Keys.EvictBytes(excess, scope, rand.NewPCG(uint64(at.Now), uint64(bytes)).Uint64(), at)
	}
}
