package monitor

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/latchkey-kv/latchkey/fsm/lock"
)

// lockMeter is the part of a Meter that times grants, in the cluster's whole milliseconds.
type lockMeter struct {
	waited, held prometheus.Histogram
	expired      prometheus.Counter
}

func newLockMeter() lockMeter {
	seconds := prometheus.ExponentialBuckets(1e-3, 4, 14) // up to 19 hours
	return lockMeter{
		waited: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "lock_wait_seconds", Help: "Time in a lock's queue before a grant, on any node.", Buckets: seconds,
		}),
		held: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "lock_held_seconds", Help: "Time from a grant to its end, on any node.", Buckets: seconds,
		}),
		expired: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "lock_leases_expired_total", Help: "Leases that ran out, on any node.",
		}),
	}
}

// LockChanged implements cluster.Meter.
func (m lockMeter) LockChanged(e lock.Event) {
	seconds := float64(e.Millis) / 1000
	if e.Kind == lock.Granted {
		m.waited.Observe(seconds)
		return
	}
	m.held.Observe(seconds)
	if e.Kind == lock.Expired {
		m.expired.Inc()
	}
}
