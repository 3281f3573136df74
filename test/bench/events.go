package main

import (
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// event is something that might stall other clients.
type event struct {
	// data is loaded first, if there is any.
	data dataset
	// prepare does what is not part of the event, which lasts until happen returns.
	prepare func(*scene) (happen func())
}

const eventNames = "snapshot,expiry,del,flushall,value"

var events = map[string]event{
	"snapshot": {plainStrings, (*scene).snapshot},
	"expiry":   {expiringStrings(time.Now().AddDate(1, 0, 0)), (*scene).expiry},
	"del":      {largeSortedSet, deleting("DEL", largeKey)},
	"flushall": {plainStrings, deleting("FLUSHALL")},
	"value":    {nil, (*scene).largeValue},
}

// scene is the cluster that one event happens to.
type scene struct {
	run      *run
	opts     options
	cluster  *harness.Cluster
	loadTime time.Duration
}

func (s *scene) load(data dataset) {
	start := time.Now()
	fill(s.run, s.cluster.Leader().Addr, data, s.opts.Size)
	awaitQuiet(s.run, s.opts, s.cluster)
	s.loadTime = time.Since(start)
}

func (s *scene) snapshot() func() {
	leader := s.cluster.Leader()
	return func() { leader.Do("RAFT.SNAPSHOT") }
}

// expiry gives every key one deadline, and returns just before it. If the writing
// overruns the deadline, it starts again.
func (s *scene) expiry() func() {
	const lead = 100 * time.Millisecond // for the bystanders to connect
	for allowance := s.loadTime * 3 / 2; ; allowance *= 2 {
		deadline := time.Now().Add(allowance)
		s.load(expiringStrings(deadline))
		if rest := time.Until(deadline) - lead; rest > 0 {
			time.Sleep(rest)
			return s.awaitFreed
		}
	}
}

func deleting(args ...string) func(*scene) func() {
	return func(s *scene) func() {
		leader := s.cluster.Leader()
		return func() {
			leader.Do(args...)
			s.awaitFreed()
		}
	}
}

// largeValue lasts until every node has the value.
func (s *scene) largeValue() func() {
	// The limit is on all the arguments of a request together.
	leader, large := s.cluster.Leader(), strings.Repeat("x", s.opts.ValueMiB*mib-len("SET"+largeKey))
	return func() {
		leader.Do("SET", largeKey, large)
		s.cluster.Ready()
	}
}

// awaitFreed waits until no node holds more than the bystanders' keys.
func (s *scene) awaitFreed() {
	const remnantBytes = bystanders * 1024
	await(s.run, "the data to be freed", func() bool {
		return !slices.ContainsFunc(s.cluster.Nodes, func(node *harness.Node) bool {
			info := node.Info("memory")
			return s.run.number(info["used_memory_dataset"]) > remnantBytes || s.run.number(info["lazyfree_pending_objects"]) > 0
		})
	})
}
