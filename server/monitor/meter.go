package monitor

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Meter is the cluster.Meter that feeds the histograms, and the status page's plot of latency.
type Meter struct {
	sync, commit, readIndex, batchCommands, batchBytes prometheus.Histogram
	lockMeter

	writes, reads waits
}

// NewMeter returns a Meter, for a node and for its monitor.
func NewMeter() *Meter {
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
	}
	seconds := prometheus.ExponentialBuckets(50e-6, 2, 18) // up to 6.5 s
	return &Meter{
		lockMeter:     newLockMeter(),
		sync:          histogram("log_sync_seconds", "Time to append to this node's log and sync it.", seconds),
		commit:        histogram("commit_seconds", "Time from sending a batch of this node's to applying it.", seconds),
		readIndex:     histogram("read_point_seconds", "Time for which reads wait for the leader's confirmation.", seconds),
		batchCommands: histogram("batch_commands", "Writes in a batch of this node's.", prometheus.ExponentialBuckets(1, 2, 15)),
		batchBytes:    histogram("batch_bytes", "Size of a batch of this node's.", prometheus.ExponentialBuckets(64, 4, 11)),
	}
}

// Synced implements cluster.Meter.
func (m *Meter) Synced(took time.Duration) { m.sync.Observe(took.Seconds()) }

// Confirmed implements cluster.Meter.
func (m *Meter) Confirmed(took time.Duration) {
	m.readIndex.Observe(took.Seconds())
	m.reads.add(took)
}

// Committed implements cluster.Meter.
func (m *Meter) Committed(commands, bytes int, took time.Duration) {
	m.commit.Observe(took.Seconds())
	m.writes.add(took)
	m.batchCommands.Observe(float64(commands))
	m.batchBytes.Observe(float64(bytes))
}
