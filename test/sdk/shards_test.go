package sdk

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// playAround runs a scene for all drivers at once. Each calls await, which returns when
// all have and the change has been made.
func playAround(t *testing.T, change func(), script func(s scene, await func())) {
	changed := make(chan struct{})
	playTogether(t, func(s scene, ready func()) {
		script(s, func() {
			ready()
			<-changed
		})
	}, func() {
		defer close(changed)
		change()
	})
}

// tagged returns a name of the scene's own. Those with one tag are in one slot, for all drivers.
func (s scene) tagged(tag string) string { return s.Name() + "{" + tag + "}" }

func named(names ...string) fields { return fields{"names": names} }

// move gives the slots of some tags to a shard.
func move(shards harness.Shards, to int, tags ...string) {
	for _, tag := range tags {
		shards.Must("shard", "move", fmt.Sprint(slot.Of(tag)), "--to", shards[to].Up()[0].Addr)
	}
}

// queueUp has waiters ask for a lock that has one holder, one after another.
func (d *driver) queueUp(node *harness.Node, name string, count int) (waiters []lease) {
	for i := range count {
		waiters = append(waiters, d.ask(named(name), fields{"note": fmt.Sprint(i)}))
		d.claims(node, name, 1, i+1)
	}
	return waiters
}

// keptTheirPlaces expects the waiters of queueUp in order, and that none has queued afresh since a time.
func (s scene) keptTheirPlaces(node *harness.Node, name string, count int, since time.Time) {
	s.Helper()
	least := time.Since(since) - time.Second
	for i, w := range s.claims(node, name, 1, count).Waiters {
		s.want("the waiter in that place", w.Note, i)
		if w.Waited < least {
			s.Fatalf("waiter %d has waited %v, though it asked %v ago", i, w.Waited, time.Since(since))
		}
	}
}

// takeTurns releases each lease in turn, and expects the tokens to rise.
func (s scene) takeTurns(holder lease, waiters []lease) {
	s.Helper()
	leases := append([]lease{holder}, waiters...)
	for i, l := range leases {
		if i > 0 && l.token() <= leases[i-1].token() {
			s.Fatalf("token %d follows %d", l.token(), leases[i-1].token())
		}
		l.unlock()
	}
}

func TestAClusterBecomesAShardAndLocksLeaveIt(t *testing.T) {
	t.Parallel()
	shards := harness.StartClusters(t, 1, 1)
	source, target := shards[0].Nodes[0], shards[1].Nodes[0]
	playAround(t, func() {
		shards.Join()
		move(shards, 1, "queue", "watched")
	}, func(s scene, await func()) {
		queue, watched, staying := s.tagged("queue"), s.tagged("watched"), s.tagged("staying")
		holding, waiting := s.connect(source.Addr), s.connect(source.Addr)
		holder, watcher, stayer := holding.lock(named(queue)), holding.lock(named(watched), fields{"watch": true}), holding.lock(named(staying))
		holder.put(queue, "attached").value()
		waiters := waiting.queueUp(source, queue, 3)
		observer := waiting.send("observe", fields{"name": queue})
		observer.sees(leading("", holder))

		await()
		target.Do("LOCK.BREAK", watched)
		watcher.event("lost")
		holder.do("GET", queue).gives("attached")
		holding.send("names", fields{"name": s.Name() + "{*"}).gives([]string{queue, staying})
		holder.unlock()
		observer.sees(leading("0", waiters[0]))
		s.takeTurns(holder, waiters)
		s.want("the attached key", target.Do("GET", queue), "(nil)")
		stayer.unlock()

		history := func(more fields) (kinds []any) {
			for _, event := range holding.send("history", fields{"name": watched}, more).value().([]any) {
				kinds = append(kinds, event.(map[string]any)["event"])
			}
			return kinds
		}
		s.want("the history on both shards", history(nil), "[broken granted]")
		s.want("the latest event", history(fields{"count": 1}), "[broken]")
	})
}

// The user may not list the shards, so nothing but its own MOVED leads a call to its lock.
func TestEachCallFollowsMovedWithTheSameLoginAndTLS(t *testing.T) {
	t.Parallel()
	shards, authority := startSecureShards(t)
	source, target := shards[0].Nodes[0], shards[1].Nodes[0]
	source.Do("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-cluster")
	shards.Join()
	calls := map[string]func(l lease, name string){
		"do":          func(l lease, name string) { l.do("INCR", name).gives(1) },
		"script":      func(l lease, name string) { l.do("EVAL", "return redis.call('INCR', KEYS[1])", "1", name).gives(1) },
		"transaction": func(l lease, name string) { l.transaction([]string{"INCR", name}).gives([]any{1}) },
		"put":         func(l lease, name string) { l.put(name, "1").value() },
		"attach":      func(l lease, name string) { l.attach(name).gives(0) },
		"leader":      func(l lease, name string) { l.driver.send("leader", fields{"name": name}).gives(leading("", l)) },
		"try":         func(l lease, name string) { l.driver.ask(named(name), once).fails("NotAcquired") },
		"unlock":      func(l lease, _ string) { l.unlock() },
		"broken": func(l lease, name string) {
			target.Do("LOCK.BREAK", name)
			l.unlockFindsLoss() // a release that got MOVED cannot be what ended it
		},
	}
	playAround(t, func() { shards.Must("shard", "move", "0-16383", "--to", target.Addr) }, func(s scene, await func()) {
		d, leases := s.start(), map[string]lease{}
		d.send("connect", fields{"addrs": []string{"rediss://app:secret@" + source.Addr}, "ca": authority, "timeout": harness.Patience.Milliseconds()}).value()
		for tag := range calls {
			leases[tag] = d.lock(named(s.tagged(tag)))
		}
		await()
		for tag, call := range calls {
			call(leases[tag], s.tagged(tag))
		}
		s.want("the key that was put", target.Do("GET", s.tagged("put")).Text, 1)
		d.send("names", fields{"name": "*"}).failsSaying("'cluster|shards'")
	})
}

// startSecureShards returns two clusters that need TLS and a password, and the path of their authority's certificate.
func startSecureShards(t *testing.T) (shards harness.Shards, authority string) {
	shards = harness.Shards{harness.New(t, 1), harness.New(t, 1)}
	first, second := shards[0].Nodes[0], shards[1].Nodes[0]
	plain := len(first.Flags)
	authority = filepath.Join(shards[0].RequireTLS(), "ca.crt")
	shards[1].TLS, second.Flags = shards[0].TLS, append(second.Flags, first.Flags[plain:]...)
	for _, cluster := range shards {
		cluster.RequirePassword("s3/cr@t")
		cluster.Start()
	}
	return shards, authority
}

func TestSeedsOnOtherShards(t *testing.T) {
	t.Parallel()
	shards := harness.StartClusters(t, 1, 1)
	shards.Join()
	move(shards, 1, "grüß ☃")
	seed, owner := shards[0].Nodes[0], shards[1].Nodes[0]
	playTogether(t, func(s scene, _ func()) {
		d, name, elsewhere := s.connect(seed.Addr), s.tagged("grüß ☃"), s.tagged("elsewhere")
		holder := d.lock(named(name, name+"too"))
		d.lock(named(name+"shared"), fields{"shared": true}).unlock()
		d.lock(named(name+"limited"), fields{"limit": 2}).unlock()

		d.ask(named(name, elsewhere)).failsSaying("CROSSSLOT")
		holder.do("GET", elsewhere).failsSaying("the same {tag}")
		holder.transaction([]string{"INCR", name}, []string{"GET", elsewhere}).failsSaying("the same {tag}")
		holder.put(elsewhere, "v").failsSaying("the same {tag}")
		holder.attach(elsewhere).failsSaying("the same {tag}")

		// A script's own reply leads nowhere, and does not mean that nothing was done.
		const script = `redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])`
		replies := []string{fmt.Sprintf("MOVED %d %s", slot.Of(name), seed.Addr), "MOVED to aisle 4 of 9", "CLUSTERDOWN for repairs"}
		for _, reply := range replies {
			holder.do("EVAL", script, "1", name, reply).failsSaying(reply)
		}
		s.want("the number of runs", owner.Do("GET", name).Text, len(replies))
		holder.unlock()
	}, func() {})
	// Had a client hashed a name otherwise than the shards do, it would have been told so.
	if stats := seed.Info("errorstats")["errorstat_MOVED"]; stats != "" {
		t.Errorf("the clients, which had the map, were redirected: %s", stats)
	}
}

func TestLongAClientOutlivesItsSeedsAndAMasterBesideAShardThatHangs(t *testing.T) {
	harness.Long(t)
	shards := harness.StartClusters(t, 1, 3, 1)
	seed, hanging := shards[0].Nodes[0], shards[2].Nodes[0]
	shards.Join()
	playAround(t, func() {
		shards.Must("shard", "move", "0-16383", "--to", shards[1].Nodes[0].Addr)
		move(shards, 2, "hanging")
		shards.Must("shard", "remove", seed.Addr)
		seed.Kill()
		moved, _ := hanging.Try("LOCK.INFO", "{queue}")
		master := slices.IndexFunc(shards[1].Nodes, func(n *harness.Node) bool { return strings.HasSuffix(moved.Text, " "+n.Addr) })
		shards[1].Nodes[master].Kill()
		hanging.Pause()
	}, func(s scene, await func()) {
		queue, ttl := s.tagged("queue"), fields{"ttl": outlasting}
		holding, waiting, idle := s.connect(seed.Addr), s.connect(seed.Addr), s.connect(seed.Addr)
		holder, doomed := holding.lock(named(queue), ttl), holding.lock(named(s.tagged("hanging")), ttl)
		idle.lock(named(s.tagged("idle"))).unlock()
		waiters, asked := waiting.queueUp(seed, queue, 3), time.Now()

		await()
		time.Sleep(millis(outlasting))
		doomed.held().gives(false)
		holder.held().gives(true)
		holder.do("INCR", queue).gives(1)
		s.keptTheirPlaces(shards[1].Up()[0], queue, len(waiters), asked)
		s.takeTurns(holder, waiters)
		idle.lock(named(s.tagged("idle"))).unlock()
	})
}
