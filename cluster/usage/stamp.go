package usage

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// stamp is what is known of one key. Its upper 24 bits are the second of the key's last use, and so
// wrap round after 194 days. Under an LFU policy the lowest 8 count the uses, on a logarithmic scale.
// Under the others they are a fraction of that second.
type stamp uint32

const (
	ticksPerSecond = 1 << 8
	lowBits        = ticksPerSecond - 1

	// firstCount lets a new key outlast those that have fallen out of use.
	firstCount = 5
	// mostLead is how far a stamp may be ahead of this node's time, as another node's can be.
	mostLead = 3600 * ticksPerSecond
)

// rules read and write stamps as some settings ask.
type rules state.Eviction

func (r *rules) counts() bool { return r.Policy.Order == state.LeastFrequentlyUsed }

// at returns the stamp of a key that is new at some time. Each change of a stamp is sent to the other
// nodes, so it has fractions of a second only where they decide what is evicted.
func (r *rules) at(now logical.Time) stamp {
	const step = ticksPerSecond / 32
	second := stamp(now/1000) * ticksPerSecond
	switch {
	case r.counts():
		return second | firstCount
	case r.Policy.Scope == keyspace.NoKeys:
		return second
	}
	return second | stamp(now%1000*ticksPerSecond/1000)/step*step
}

// age returns the ticks since a key's last use.
func (r *rules) age(s stamp, now logical.Time) uint32 {
	present := r.at(now)
	if r.counts() {
		s, present = s&^lowBits, present&^lowBits
	}
	if s-present <= mostLead {
		return 0
	}
	return uint32(present - s)
}

// count returns a stamp's count, less what it has lost since the last use.
func (r *rules) count(s stamp, now logical.Time) int64 {
	count := int64(s & lowBits)
	if r.DecayMinutes == 0 {
		return count
	}
	second := int64(now / 1000)
	used := second - int64(r.age(s, now)/ticksPerSecond)
	return max(count-(second/60-used/60)/r.DecayMinutes, 0)
}

// used returns a stamp after one more use.
func (r *rules) used(s stamp, now logical.Time, random func() uint64) stamp {
	if !r.counts() {
		return r.merged(s, r.at(now), now)
	}
	count := r.count(s, now)
	odds := float64(max(count-firstCount, 0))*float64(r.LogFactor) + 1
	if count < lowBits && float64(random())*odds <= math.MaxUint64 {
		count++
	}
	return r.at(now).withCount(count)
}

// merged returns the later use of two stamps, with the higher count.
func (r *rules) merged(a, b stamp, now logical.Time) stamp {
	if r.counts() {
		return r.at(now).withCount(max(r.count(a, now), r.count(b, now)))
	}
	if horizon := r.at(now) + mostLead; horizon-a < horizon-b {
		return a
	}
	return b
}

// worth is lowest for the key that should be evicted first.
func (r *rules) worth(s stamp, now logical.Time) int64 {
	if r.counts() {
		return r.count(s, now)<<32 - int64(r.age(s, now))
	}
	return -int64(r.age(s, now))
}

func (s stamp) withCount(count int64) stamp { return s&^lowBits | stamp(count) }
