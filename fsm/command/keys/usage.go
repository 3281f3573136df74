package keys

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
)

const (
	policyNote = "Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

	errNoIdleTime  command.Error = "ERR An LFU maxmemory policy is selected, idle time not tracked. " + policyNote
	errNoFrequency command.Error = "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " + policyNote

	errIdleTimeAtLevel1 command.Error = "ERR OBJECT IDLETIME is not supported: a read changes nothing, so no time of last use is kept"
	errUsageInScript    command.Error = "ERR a script cannot ask how a key is used, since each node keeps its own record of that: send the command by itself"
)

func idleTime(c *command.Call, _ keyspace.Value) {
	switch {
	case c.IsUnderScript() && !c.State.Level.Has(level.KeyUsage):
		c.Fail(errIdleTimeAtLevel1)
	case countsUses(c):
		c.Fail(errNoIdleTime)
	}
	c.Reply.Int(usage(c).IdleSeconds(subject(c), c.At.Now))
}

func frequency(c *command.Call, _ keyspace.Value) {
	if !countsUses(c) {
		c.Fail(errNoFrequency)
	}
	c.Reply.Int(usage(c).Frequency(subject(c), c.At.Now))
}

func countsUses(c *command.Call) bool {
	return c.State.Settings.Eviction.Policy.Order == state.LeastFrequentlyUsed
}

func subject(c *command.Call) keyspace.Name { return keyspace.Name{DB: c.Keys.DB, Key: c.Args[2]} }

// usage refuses a script, which could store what differs from node to node.
func usage(c *command.Call) state.Usage {
	if c.IsUnderScript() {
		c.Fail(errUsageInScript)
	}
	return c.State.Observer.Usage()
}
