package sdk

import (
	"fmt"
	"testing"
)

func (d *driver) campaign(value string) lease {
	return lease{d.send("campaign", fields{"name": d.Name(), "ttl": forever, "value": value})}
}

func (d *driver) leader() *call  { return d.send("leader", fields{"name": d.Name()}) }
func (d *driver) observe() *call { return d.send("observe", fields{"name": d.Name()}) }

// leading is how a driver describes a leader.
func leading(value string, l lease) fields { return fields{"value": value, "token": l.token()} }

// sees expects an observer's next leader. It may see that nobody leads before it.
func (c *call) sees(want fields) {
	c.driver.Helper()
	leader := c.event("leader")
	if leader == nil {
		leader = c.event("leader")
	}
	c.driver.want(fmt.Sprint("the leader that is seen by ", c.request), leader, want)
}

func TestAnElection(t *testing.T) {
	play(t, func(s scene) {
		d := s.connect(shared.Addr)
		d.leader().gives(nil)
		observer := d.observe()
		s.want("the first leader", observer.event("leader"), nil)

		a := d.campaign("host a")
		observer.sees(leading("host a", a))
		b := d.campaign("host b")
		s.claims(shared, s.Name(), 1, 1)
		d.leader().gives(leading("host a", a))

		a.send("resign").value()
		observer.sees(leading("host b", b))

		// A leader always listens for a break.
		shared.Do("LOCK.BREAK", s.Name())
		b.event("lost")
		s.want("the last leader", observer.event("leader"), nil)
	})
}
