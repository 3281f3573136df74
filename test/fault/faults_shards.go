package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	slots "github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// shardFaults are those that only a round with shards has.
var shardFaults = []fault{
	{"crash-in-move", 12, injection.crashInMove},
	{"cut-in-move", 5, injection.cutInMove},
	{"shards-apart", 2, func(i injection) string { return i.cutOffShard(i.random) }},
}

// ambush is a fault that waits for a step of a move from or to a shard. The mutex of ownership guards it.
type ambush struct {
	shard shard.ID
	step  moveStep
	// delay lets what follows from the step get under way, such as the entry that settles the move.
	delay time.Duration
	// strike is called once at most, on any goroutine, and must not wait.
	strike              func(when string)
	isSprung, isRemoved bool
}

// spring is called with the mutex held.
func (o *ownership) spring(step moveStep, id shard.ID, side string) {
	for _, a := range o.ambushes {
		if a.isSprung || a.step != step || a.shard != id {
			continue
		}
		a.isSprung = true
		when := fmt.Sprintf("as the %s %s", side, step)
		if a.delay == 0 {
			a.strike(when)
			continue
		}
		time.AfterFunc(a.delay, func() {
			o.mu.Lock()
			defer o.mu.Unlock()
			if !a.isRemoved {
				a.strike(when)
			}
		})
	}
}

func (o *ownership) lay(a *ambush) (remove func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ambushes = append(o.ambushes, a)
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		a.isRemoved = true
		o.ambushes = slices.DeleteFunc(o.ambushes, func(other *ambush) bool { return other == a })
	}
}

// layAmbush lays one until the episode ends, and orders a move that can spring it.
func (i injection) layAmbush(strike func(when string)) {
	d := i.round.deployment
	a := &ambush{shard: shardID(i.number), step: oneOf(i.random, moveSteps...), delay: oneOf(i.random, 0, between(i.random, 0, 10*time.Millisecond))}
	a.strike = func(when string) {
		strike(when)
		i.round.update(func(report *Report) { report.InMoves[when]++ })
	}
	i.atEnd = append(i.atEnd, d.ownership.lay(a))
	moved := oneOf(i.random, d.busySlots...)
	if a.step == betweenPieces {
		moved = slots.Of(bulkKey)
	}
	d.moveAround(i.random, moved, i.number)
}

// crashInMove is counted as crash is, for each node that it ends.
func (i injection) crashInMove() string {
	armed := map[*Node]*crash{}
	cutsPower := i.random.IntN(2) == 0
	for _, node := range oneOf(i.random, i.victims()[:1], i.some(), i.members) {
		if i.crashes[node] == nil {
			armed[node] = &crash{name: i.name, cutsPower: cutsPower, seed: i.random.Uint64()}
			i.crashes[node], i.shaky[node], i.calm = armed[node], true, false
		}
	}
	if len(armed) == 0 {
		return ""
	}
	i.layAmbush(func(when string) {
		for node, c := range armed {
			i.simulation.Crash(node, cutsPower, func() { c.strike(i.round.now(), when) })
		}
	})
	i.atEnd = append(i.atEnd, func() {
		for node, c := range armed {
			if i.crashes[node] == c && c.when.Load() == nil {
				delete(i.crashes, node)
			}
		}
	})
	return ""
}

func (i injection) cutInMove() string {
	var what string
	var at time.Duration
	random := rand.New(rand.NewPCG(i.random.Uint64(), 0))
	i.layAmbush(func(when string) { at, what = i.round.now(), i.cutOffShard(random)+" "+when })
	i.atEnd = append(i.atEnd, func() {
		if what != "" {
			i.Heal() // it may have struck as the other faults ended
			i.count(i.name, at, what)
		}
	})
	return ""
}

// cutOffShard leaves the links within each shard as they are. Any goroutine may call it.
func (s *schedule) cutOffShard(random *rand.Rand) string {
	own := s.Nodes()
	others := only(s.round.machines(), func(node *Node) bool { return !slices.Contains(own, node) })
	const outward, inward = 1, 2
	ways := 1 + random.IntN(outward|inward)
	if ways&outward != 0 {
		eachPair(own, others, s.Block)
	}
	if ways&inward != 0 {
		eachPair(others, own, s.Block)
	}
	return fmt.Sprintf("shard %s is blocked %s", shardID(s.number), [...]string{outward: "outward", inward: "inward", outward | inward: "both ways"}[ways])
}
