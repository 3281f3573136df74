package compat

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// shortenWait makes any timeout that would be accepted a millisecond.
func shortenWait(row *command.Spec, args []string) {
	positions, shortest := []int{len(args) - 1}, "0.001"
	if strings.HasPrefix(row.Syntax, "timeout") {
		positions = []int{1}
	} else if strings.Contains(row.Syntax, "BLOCK") {
		positions, shortest = after(args, "BLOCK"), "1"
	}
	for _, i := range positions {
		n, err := strconv.ParseFloat(args[i], 64)
		if hexadecimal := strings.HasPrefix(args[i], "0x"); hexadecimal || (err == nil && n > -0.001 && n < 1e17) {
			args[i] = shortest
		}
	}
}

// lengthenLife makes each TTL outlast the test, and differ from all others by far
// more than the servers' clocks can, so that GT and LT mean the same to both.
func (p *planner) lengthenLife(row *command.Spec, args []string) {
	const primeStep, primeSpan, spacingSeconds = 7919, 100_003, 1000
	seconds := int64(1+p.generated*primeStep%primeSpan) * spacingSeconds
	switch row.Name {
	case "expire", "setex", "hexpire":
		replaceDurations(args, []int{2}, seconds)
	case "pexpire", "hpexpire", "psetex", "restore":
		replaceDurations(args, []int{2}, seconds*1000)
	case "set", "getex", "msetex", "increx", "hsetex", "hgetex":
		replaceDurations(args, after(args, "EX"), seconds)
		replaceDurations(args, after(args, "PX"), seconds*1000)
	}
	for i, arg := range args {
		if strings.HasPrefix(arg, "180000000") { // the generator's "now", which is a day on the real clock
			args[i] = "4" + arg[1:]
		}
	}
}

// fixStreamTimes keeps the clock out of IDs, and out of what counts as idle: an
// entry has been idle for moments or for over 1000 s, and is wanted at 0 or 500 s.
func (p *planner) fixStreamTimes(row *command.Spec, args []string) {
	switch row.Name {
	case "xadd":
		for i, arg := range args {
			if arg == "*" && !namesProducer(args) {
				args[i] = strconv.Itoa(p.generated) + "-*"
			}
		}
	case "xidmprecord":
		args[1] = futureStream
		if millis, _, _ := strings.Cut(args[4], "-"); len(millis) == 1 {
			args[4] = futureMillis + "-" + millis
		}
	case "xcfgset":
		if p.generated%2 == 0 {
			args[1] = futureStream
		}
	case "xreadgroup":
		if hasKeyword(args, "CLAIM") {
			replaceDurations(args, after(args, "CLAIM"), 500_000)
			replaceDurations(args, after(args, "COUNT"), 1_000_000) // or each server would choose among the equally idle
		}
	case "xclaim", "xautoclaim":
		replaceDurations(args, []int{4}, 500_000)
		replaceDurations(args, after(args, "IDLE"), 1_000_000)
	case "xpending":
		replaceDurations(args, after(args, "IDLE"), 500_000)
	}
}

// The IDs of this stream are far ahead of the clock. So "*" means the same to both servers, and no receipt expires.
const futureStream, futureMillis = "future", "90000000000000"

func namesProducer(args []string) bool {
	return hasKeyword(args, "IDMP") || hasKeyword(args, "IDMPAUTO")
}

// replaceDurations replaces those of the arguments that are positive, and not near a limit.
func replaceDurations(args []string, positions []int, duration int64) {
	for _, i := range positions {
		if n, ok := resp.ParseInt(args[i]); ok && n > 0 && n < math.MaxInt64/2000 {
			args[i] = strconv.FormatInt(duration, 10)
		}
	}
}

func hasPastDeadline(args []string) bool {
	const future = 4e9 // in seconds, as the generator's deadlines go
	isBefore := func(limit int64) func(int) bool {
		return func(i int) bool { n, _ := resp.ParseInt(args[i]); return n < limit }
	}
	return slices.ContainsFunc(after(args, "EXAT"), isBefore(future)) || slices.ContainsFunc(after(args, "PXAT"), isBefore(future*1000))
}
