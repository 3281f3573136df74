package sdk

import (
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/relay"
)

func TestGuardedCommands(t *testing.T) {
	play(t, func(s scene) {
		key, holder := s.Name(), s.connect(shared.Addr).lock()
		holder.do("GET", key).gives(nil)
		holder.do("SET", key, "grüß ☃").value()
		holder.do("GET", key).gives("grüß ☃")
		holder.do("INCR", key).failsSaying("not an integer")

		// A script's own TRYAGAIN does not mean that nothing was done.
		const script = `redis.call('APPEND', KEYS[1], '!') return redis.error_reply('TRYAGAIN the stock is low')`
		holder.do("EVAL", script, "1", key).failsSaying("the stock is low")
		holder.do("GET", key).gives("grüß ☃!")
		holder.unlock()
	})
}

func TestGuardedTransactions(t *testing.T) {
	play(t, func(s scene) {
		key, holder := s.Name(), s.connect(shared.Addr).lock()
		get, raise := []string{"GET", key}, []string{"INCR", key}
		holder.transaction(get, raise, raise, get).gives([]any{nil, 1, 2, "2"})
		holder.transaction(raise, []string{"GET"}).failsSaying("wrong number of arguments")
		// What followed this would run with no guard.
		holder.transaction([]string{"discard"}, raise).failsSaying("")
		holder.transaction(get).gives([]any{"2"})
		holder.unlock()
	})
}

func TestNothingOfATransactionRunsForAUserWhoMayNotBeginOne(t *testing.T) {
	shared.Do("ACL", "SETUSER", "nomulti", "on", ">secret", "~*", "+@all", "-multi")
	play(t, func(s scene) {
		holder := s.connect("redis://nomulti:secret@" + shared.Addr).lock()
		holder.transaction([]string{"SET", s.Name(), "unguarded"}).failsSaying("'multi'")
		holder.put(s.Name(), "unguarded").failsSaying("'multi'")
		s.want("the key", shared.Do("GET", s.Name()), "(nil)")
		holder.unlock()
	})
}

func TestTheClusterFencesAHolderThatDoesNotKnow(t *testing.T) {
	play(t, func(s scene) {
		d, key := s.connect(shared.Addr), s.Name()
		shared.Do("SET", key, "kept")
		for _, write := range []func(lease) *call{
			func(l lease) *call { return l.do("SET", key, "late") },
			func(l lease) *call { return l.transaction([]string{"SET", key, "late"}) },
			func(l lease) *call { return l.put(key, "late") },
			func(l lease) *call { return l.attach(key) },
		} {
			holder := d.lock()
			shared.Do("LOCK.BREAK", s.Name())
			write(holder).fails("Fenced")
			holder.held().gives(false)
			holder.event("lost")
			s.want("the key", shared.Do("GET", key).Text, "kept")
		}
		// The refusals have left nothing on the client's connections.
		d.lock().transaction([]string{"GET", key}).gives([]any{"kept"})
	})
}

func TestABreakBetweenTheWatchAndTheExecFencesATransaction(t *testing.T) {
	play(t, func(s scene) {
		network := relay.Start(s.T, shared.Addr, nil)
		holder := s.connect(network.Addr).lock()
		delay := network.Delay("EXEC")
		late := holder.transaction([]string{"SET", s.Name(), "late"})
		delay.Await(s.T)
		shared.Do("LOCK.BREAK", s.Name())
		delay.End()
		late.fails("Fenced")
		holder.held().gives(false)
		s.want("the key", shared.Do("GET", s.Name()), "(nil)")
	})
}

func TestAfterALostReplyOnlyWhatIsSafeToRepeatIsSentAgain(t *testing.T) {
	play(t, func(s scene) {
		network := relay.Start(s.T, shared.Addr, nil)
		key, holder := s.Name(), s.connect(network.Addr).lock()
		network.LoseReplyTo("LOCK.GUARD")
		holder.do("INCR", key).fails("Uncertain")
		holder.do("GET", key).gives("1")

		network.LoseReplyTo("EXEC")
		holder.transaction([]string{"INCR", key}).fails("Uncertain")
		s.awaitValue(key, "2") // the reply that was lost may be that of MULTI

		lost := network.LoseReplyTo("LOCK.ATTACH")
		holder.attach(key).gives(1)
		s.want("that the reply to attach was lost", lost(), true)
		holder.do("GET", key).gives("2")

		lost = network.LoseReplyTo("EXEC")
		holder.put(key+":put", "v").value()
		s.want("that the reply to put was lost", lost(), true)
		holder.do("GET", key+":put").gives("v")
	})
}

func TestAttachedKeysVanishWithTheGrant(t *testing.T) {
	play(t, func(s scene) {
		d := s.connect(shared.Addr)
		put, attached, other := s.Name()+":put", s.Name()+":attached", s.Name()+":other"
		shared.Do("SET", other, "v")
		endsWith := func(how string, ttl int, end func(lease)) {
			holder := d.lock(fields{"ttl": ttl})
			holder.put(put, "grüß ☃").value()
			shared.Do("SET", attached, "v")
			holder.attach(attached, s.Name()+":missing").gives(1)
			s.want("the key that was put", shared.Do("GET", put).Text, "grüß ☃")
			end(holder)
			s.claims(shared, s.Name(), 0, 0)
			s.want("the number of keys left after "+how, shared.Do("EXISTS", put, attached).Text, 0)
		}
		endsWith("a release", forever, lease.unlock)
		endsWith("a break", forever, func(lease) { shared.Do("LOCK.BREAK", s.Name()) })
		endsWith("the holder's death", short, func(lease) { d.process.Kill() })
		s.want("a key that was not attached", shared.Do("GET", other).Text, "v")
	})
}
