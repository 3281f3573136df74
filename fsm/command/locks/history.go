package locks

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	defaultHistoryCount = 100
	// recordBytes is what a record takes in a slice that grows.
	recordBytes = 256
)

func lockHistory(c *command.Call) {
	pattern, since, count := "*", logical.Never, int64(defaultHistoryCount)
	for option, value := range c.NamedOptions(1, "", "MATCH", "SINCE", "COUNT") {
		switch option {
		case "MATCH":
			pattern = value
		case "SINCE":
			since = c.At.At(logical.Unix(c.AtLeast(0, value, "ERR SINCE must be a Unix time in whole milliseconds")))
		default:
			count = c.AtLeast(1, value, "ERR COUNT must be a whole number of records, at least 1")
		}
	}
	names := c.Pattern(pattern)
	var records []lock.Record
	for r := range c.State.LockHistory() {
		if r.Time < since || int64(len(records)) == count {
			break
		}
		c.Spend(command.VisitSteps + len(r.Name))
		if names.Match(r.Name) && c.MayRead(r.Name) {
			records = append(records, r)
			c.CheckElements(len(records), recordBytes)
		}
	}
	c.Reply.Array(len(records))
	for _, r := range records {
		c.Reply.Map(8)
		c.Reply.Field("time").Int(int64(c.At.Unix(r.Time)))
		c.Reply.Field("event").Bulk(r.Kind.String())
		c.Reply.Field("name").Bulk(r.Name)
		c.Reply.Field("token").Int(int64(r.Token))
		c.Reply.Field("owner").Bulk(r.Owner)
		c.Reply.Field("note").Bulk(r.Note)
		c.Reply.Field("user").Bulk(r.User)
		c.Reply.Field("address").Bulk(r.Address)
	}
}
