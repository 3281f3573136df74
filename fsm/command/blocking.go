package command

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const errTimeoutRange Error = "ERR timeout is out of range"

// TimeoutSeconds parses how long a command may block, in seconds that may have
// a fraction. It returns milliseconds, rounded up, or 0 for no end.
func TimeoutSeconds(c *Call, arg string) (millis int64) {
	seconds, ok := ParseFloat(arg)
	if !ok { // it may be past only a float64's range
		long := ParseLongDouble(c, arg, "ERR timeout is not a float or out of range")
		if seconds, _ = long.Float64(); seconds == 0 && long.Sign() > 0 {
			seconds = math.SmallestNonzeroFloat64
		}
	}
	scaled := math.Ceil(float64(seconds * 1000))
	if scaled >= math.MaxInt64 {
		c.Fail(errTimeoutRange)
	}
	return checkTimeout(c, int64(max(scaled, -1)))
}

// TimeoutMillis is TimeoutSeconds for a whole number of milliseconds.
func TimeoutMillis(c *Call, arg string) (millis int64) {
	return checkTimeout(c, c.IntegerOr(arg, "ERR timeout is not an integer or out of range"))
}

func checkTimeout(c *Call, millis int64) int64 {
	switch {
	case millis < 0:
		c.Fail("ERR timeout is negative")
	case millis > math.MaxInt64-max(int64(c.UnixNow()), 0):
		c.Fail(errTimeoutRange)
	case millis > limits.LeaseMillis:
		return 0 // practically endless, and too long for a timer
	}
	return millis
}

// BlockOn leaves the command waiting until one of the keys holds a kind. Where it
// may not wait, it gives the null array that a timeout would.
func BlockOn(c *Call, kind *keyspace.Kind, keys []string, timeoutMillis int64) {
	if c.CanBlock() {
		c.Blocked = &Block{Keys: keys, Kind: kind, TimeoutMillis: timeoutMillis}
	} else {
		c.Reply.NullArray()
	}
}

// FirstExisting returns the first of the keys that exists, which must hold a kind.
func FirstExisting(c *Call, kind *keyspace.Kind, keys []string) (key string, found bool) {
	for _, key := range keys {
		if c.Lookup(key, kind).Exists() {
			return key, true
		}
	}
	return "", false
}

// MultiPop is the request of LMPOP, ZMPOP or their blocking forms.
type MultiPop struct {
	Keys []string
	// High is set if the second of the two ends was named.
	High  bool
	Count int64
}

// ParseMultiPop parses "numkeys key [key ...] (low | high) [COUNT count]" from a
// position on. The blocking forms parse their timeout afterwards.
func ParseMultiPop(c *Call, position int, low, high string) MultiPop {
	pop := MultiPop{Count: 1}
	numKeys, opts := c.AtLeast(1, c.Args[position], ErrNumKeys), c.Options(position+1)
	if numKeys >= int64(len(opts.Rest)) {
		c.Fail(ErrSyntax)
	}
	pop.Keys, opts.Rest = opts.Rest[:numKeys], opts.Rest[numKeys:]
	pop.High = c.Either(opts.Next(), low, high)
	if opts.Take("COUNT") {
		pop.Count = c.AtLeast(1, opts.Next(), "ERR count should be greater than 0")
	}
	opts.End()
	return pop
}
