package command

import (
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	register("connection", []Spec{
		{Name: "ping", Arity: -1, Flags: Stateless | Fast | WhileSubscribed, Run: ping,
			Syntax: "[value]", Summary: "Answers PONG, or with its argument."},
		{Name: "echo", Arity: 2, Flags: Stateless | Fast, Run: echo,
			Syntax: "value", Summary: "Answers with its argument."},
		{Name: "select", Arity: 2, Flags: Stateless | Fast, Run: selectDB,
			Syntax: "db", Summary: "Chooses the database for the commands that follow."},
	})
	register("server", []Spec{
		{Name: "time", Arity: 1, Flags: Fast, Run: unixTime,
			Summary: "Reads the cluster's clock, as Unix seconds and microseconds."},
	})
}

func ping(c *Call) {
	switch len(c.Args) {
	case 1:
		c.Reply.Status("PONG")
	case 2:
		echo(c)
	default:
		c.Fail(WrongArity(c.Spec.Name))
	}
}

func echo(c *Call) { c.Reply.Bulk(c.Args[1]) }

// selectDB changes only the call's view. Its caller carries the choice on.
func selectDB(c *Call) {
	c.Keys.DB = c.database(c.Args[1])
	c.Reply.OK()
}

func unixTime(c *Call) {
	now := int64(c.unixNow())
	c.Reply.Bulks([]string{strconv.FormatInt(now/1000, 10), strconv.FormatInt(now%1000*1000, 10)})
}

// database parses the number of a database.
func (c *Call) database(arg string) int {
	db := c.integer(arg)
	if db != int64(int32(db)) {
		c.Failf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	}
	if db < 0 || db >= limits.Databases {
		c.Fail(ErrDBRange)
	}
	return int(db)
}
