package command

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const errTimeoutRange Error = "ERR timeout is out of range"

// timeoutSeconds parses how long a command may block, in seconds that may have
// a fraction. It returns milliseconds, rounded up, or 0 for no end.
func (c *Call) timeoutSeconds(arg string) (millis int64) {
	seconds, ok := parseFloat(arg)
	if !ok { // it may be past only a float64's range
		long := c.longDouble(arg, "ERR timeout is not a float or out of range")
		if seconds, _ = long.Float64(); seconds == 0 && long.Sign() > 0 {
			seconds = math.SmallestNonzeroFloat64
		}
	}
	scaled := math.Ceil(float64(seconds * 1000))
	if scaled >= math.MaxInt64 {
		c.Fail(errTimeoutRange)
	}
	return c.checkTimeout(int64(max(scaled, -1)))
}

// timeoutMillis is timeoutSeconds for a whole number of milliseconds.
func (c *Call) timeoutMillis(arg string) (millis int64) {
	return c.checkTimeout(c.integerOr(arg, "ERR timeout is not an integer or out of range"))
}

func (c *Call) checkTimeout(millis int64) int64 {
	switch {
	case millis < 0:
		c.Fail("ERR timeout is negative")
	case millis > math.MaxInt64-max(int64(c.At.Unix(c.At.Now)), 0):
		c.Fail(errTimeoutRange)
	case millis > limits.LeaseMillis:
		return 0 // as good as endless, and too long for a timer
	}
	return millis
}

// block leaves the command waiting until one of the keys holds a kind. Where it
// may not wait, it gives the null array that a timeout would.
func (c *Call) block(kind *keyspace.Kind, keys []string, timeoutMillis int64) {
	if c.CanBlock() {
		c.Blocked = &Block{Keys: keys, Kind: kind, TimeoutMillis: timeoutMillis}
	} else {
		c.Reply.NullArray()
	}
}

// firstExisting returns the first of the keys that exists, which must hold a kind.
func (c *Call) firstExisting(kind *keyspace.Kind, keys []string) (key string, found bool) {
	for _, key := range keys {
		if c.lookup(key, kind).Exists() {
			return key, true
		}
	}
	return "", false
}

// multiPop is the request of LMPOP, ZMPOP or their blocking forms.
type multiPop struct {
	keys []string
	// high is set if the second of the two ends was named.
	high  bool
	count int64
}

// multiPop parses "numkeys key [key ...] (low | high) [COUNT count]" from a
// position on. The blocking forms parse their timeout afterwards.
func (c *Call) multiPop(position int, low, high string) multiPop {
	pop := multiPop{count: 1}
	numKeys, opts := c.atLeast(1, c.Args[position], errNumKeys), c.options(position+1)
	if numKeys >= int64(len(opts.rest)) {
		c.Fail(ErrSyntax)
	}
	pop.keys, opts.rest = opts.rest[:numKeys], opts.rest[numKeys:]
	pop.high = c.either(opts.next(), low, high)
	if opts.take("COUNT") {
		pop.count = c.atLeast(1, opts.next(), "ERR count should be greater than 0")
	}
	opts.end()
	return pop
}

const errNumKeys Error = "ERR numkeys should be greater than 0"

// either parses an argument that must be one of two keywords, and reports
// whether it is the second.
func (c *Call) either(arg, first, second string) bool {
	word := keyword(arg)
	if word != first && word != second {
		c.Fail(ErrSyntax)
	}
	return word == second
}
