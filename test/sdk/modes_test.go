package sdk

import "testing"

// once makes a lock request try once.
var once = fields{"wait": 0}

func TestAnExclusiveLock(t *testing.T) {
	play(t, func(s scene) {
		const note = "für \"two\"\r\nlines ☃"
		d := s.connect(shared.Addr)
		first := d.lock(fields{"note": note})
		holder := s.claims(shared, s.Name(), 1, 0).Holders[0]
		s.want("the token", first.token(), holder.Token)
		s.want("the note", holder.Note, note)

		// Each request has an owner of its own, so a client excludes itself too.
		d.ask(once).fails("NotAcquired")
		d.ask(fields{"wait": 50}).fails("NotAcquired")
		s.claims(shared, s.Name(), 1, 0)

		second := d.ask()
		s.claims(shared, s.Name(), 1, 1)
		first.unlock()
		if second.token() <= first.token() {
			s.Errorf("token %d follows %d", second.token(), first.token())
		}
		second.unlock()
		s.want("the lock", shared.Do("LOCK.INFO", s.Name()), "(nil)")
	})
}

func TestASharedLock(t *testing.T) {
	play(t, func(s scene) {
		d, reading := s.connect(shared.Addr), fields{"shared": true}
		first, second := d.lock(reading, once), d.lock(reading, once)
		writer := d.ask()
		s.claims(shared, s.Name(), 2, 1)
		d.ask(reading, once).fails("NotAcquired")
		first.unlock()
		s.claims(shared, s.Name(), 1, 1)
		second.unlock()
		writer.unlock()
	})
}

func TestASemaphore(t *testing.T) {
	play(t, func(s scene) {
		d, two := s.connect(shared.Addr), fields{"limit": 2}
		first := d.lock(two, once)
		d.lock(two, once)
		d.ask(two, once).fails("NotAcquired")
		d.ask(fields{"limit": 3}).failsSaying("LIMIT 2")
		third := d.ask(two)
		s.claims(shared, s.Name(), 2, 1)
		first.unlock()
		third.unlock()
	})
}

func TestAnOwnerEntersItsLockAgain(t *testing.T) {
	play(t, func(s scene) {
		d, me := s.connect(shared.Addr), fields{"owner": "me"}
		outer, inner := d.lock(me), d.lock(me, once)
		s.want("the inner token", inner.token(), outer.token())
		holder := s.claims(shared, s.Name(), 1, 0).Holders[0]
		s.want("the owner", holder.Owner, "me")
		s.want("the number of holds", holder.Holds, 2)
		inner.unlock()
		outer.do("INCR", s.Name()).gives(1)
		outer.unlock()
		s.want("the lock", shared.Do("LOCK.INFO", s.Name()), "(nil)")
	})
}

func TestSeveralLocksAtOnce(t *testing.T) {
	play(t, func(s scene) {
		d, free, busy := s.connect(shared.Addr), s.Name()+":free", s.Name()
		both := fields{"names": []string{free, busy}}
		holder := d.lock()
		d.ask(both, once).fails("NotAcquired")
		s.want("the other lock", shared.Do("LOCK.INFO", free), "(nil)")
		holder.unlock()

		all := d.lock(both)
		for _, name := range []string{free, busy} {
			s.want("the token of "+name, s.claims(shared, name, 1, 0).Holders[0].Token, all.token())
		}
		all.unlock()

		// The lease is lost with any one of its locks.
		all = d.lock(both, once, fields{"watch": true})
		shared.Do("LOCK.BREAK", busy)
		all.event("lost")
		all.send("unlock").fails("LockLost")
		s.want("the other lock", shared.Do("LOCK.INFO", free), "(nil)")
	})
}
