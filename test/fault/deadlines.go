package fault

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// shortestDowntime is longer than the pauses between the looks at a deadline.
const shortestDowntime = 2 * time.Second

const deadlinesTag, fieldsTag = "{deadlines}", "{fields}"

// deadlines sets TTLs and takes leases, and watches each one end from every node.
type deadlines struct {
	*round
	// set begins a deadline, and returns a command that answers 0 once it has ended.
	set func(setter *conn, client, serial int, ttl time.Duration) (set result, look []string)

	mu sync.Mutex
	// ended has, for each that was seen to end, the command that looks for it.
	ended [][]string
}

func newDeadlines(r *round) workload { return &deadlines{round: r, set: setKeyOrLease} }

func newFieldDeadlines(r *round) workload { return &deadlines{round: r, set: setField} }

func setKeyOrLease(setter *conn, client, serial int, ttl time.Duration) (set result, look []string) {
	name := fmt.Sprintf(deadlinesTag+"%d-%d", client, serial)
	if client%2 == 0 {
		return setter.do("SET", name, "", "PX", millis(ttl)), []string{"EXISTS", name}
	}
	set = setter.do("LOCK.ACQUIRE", name, "owner", millis(ttl))
	return set, []string{"LOCK.CHECK", name, set.Text}
}

// setField has half of the clients share one hash. The others make hashes that end with their only field.
func setField(setter *conn, client, serial int, ttl time.Duration) (set result, look []string) {
	name := fmt.Sprintf(fieldsTag+"%d-%d", client, serial)
	key, look := fieldsTag, []string{"HEXISTS", fieldsTag, name}
	if client%2 == 1 {
		key, look = name, []string{[]string{"EXISTS", "HLEN"}[serial%2], name}
	}
	return setter.do("HSETEX", key, "PX", millis(ttl), "FIELDS", "1", name, ""), look
}

func (d *deadlines) start() {
	for i := range 2 * len(d.nodes) {
		d.spawn(func(random *rand.Rand) {
			setter := d.client(d.nodes[i/2], patient)
			defer setter.close()
			var watchers []*conn
			for _, node := range d.nodes {
				watchers = append(watchers, d.client(node, hasty))
				defer watchers[len(watchers)-1].close()
			}
			for serial := 0; d.think(random, 1); serial++ {
				ttl := anyTTL(random, oneOf(random, 300*time.Millisecond, 4*time.Second))
				set, look := d.set(setter, i, serial, ttl)
				if set.outcome == answered {
					d.watch(look, set, ttl, watchers, random)
				}
			}
		})
	}
}

// watch follows a deadline that lies between two times, since it was set at some
// moment between a command and its reply.
func (d *deadlines) watch(look []string, set result, ttl time.Duration, watchers []*conn, random *rand.Rand) {
	earliest, latest := set.sent+ttl, set.ended+ttl
	// What has ended can come back only until the next write, so some watch on and write nothing.
	looksAfterEnd := oneOf(random, 3, 30)
	// Downtime need not count towards a deadline, so long gaps between answers are allowed for.
	var lateness, downtime time.Duration
	answeredAt := set.ended
	for gone := 0; gone <= looksAfterEnd; {
		// Looks crowd round the deadline, where a small error would show.
		wait := min(max((earliest-d.now()).Abs()/2, 2*time.Millisecond), 4*d.Pace)
		if gone > 0 {
			wait = between(random, 0, 2*d.Pace)
		}
		if !sched.Sleep(d.ctx, wait) {
			return
		}
		res := oneOf(random, watchers...).do(look...)
		if res.outcome != answered {
			continue
		}
		if gap := res.ended - answeredAt; gap > shortestDowntime {
			downtime += gap
		}
		answeredAt = res.ended
		switch {
		case res.Text == "0" && res.ended < set.sent+d.atLeast(ttl):
			d.violated("early", "%q found it gone by %.4f, %v early", look, res.ended.Seconds(), earliest-res.ended)
			return
		case res.Text == "0":
			gone++
		case gone > 0:
			d.violated("revived", "%q found it at %.4f, after it had been gone", look, res.sent.Seconds())
			return
		case res.sent-latest > downtime+patient:
			d.violated("overdue", "%q still found it %v after its deadline", look, res.sent-latest)
			return
		default:
			lateness = max(0, res.sent-latest)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.ended = append(d.ended, look)
	d.update(func(report *Report) { report.Lateness = append(report.Lateness, lateness) })
}

func (d *deadlines) check() int {
	inspector := d.inspector()
	for _, look := range d.ended {
		if inspector.retry(look...).Text != "0" {
			d.violated("revived", "%q found it at the end, after it had been gone", look)
		}
	}
	return len(d.ended)
}
