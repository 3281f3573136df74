package command

import "github.com/latchkey-kv/latchkey/fsm/script"

// runMetered runs a command for a script, which pays for what it adds to the keys.
func (c *Call) runMetered(meter script.Meter) {
	before := c.State.Keys.Bytes()
	c.Run()
	if grown := c.State.Keys.Bytes() - before; grown > 0 {
		meter.Alloc(int(grown))
	}
}
