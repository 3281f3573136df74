package fault

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOnlyAnOutageOfItsOwnNodeExcusesAResentCall(t *testing.T) {
	var known outages
	known.add(outage{"n1", death, 10, 11})
	known.add(outage{"n2", stall, 19, 31})
	known.add(outage{"n2", pause, 20, 30})
	known.add(outage{"n3", stall, 40, 50})
	broken := func(node string, sent, ended time.Duration) delivery { return delivery{node, sent, ended, true, false} }
	last := delivery{"n3", 90, 91, false, false}
	for name, c := range map[string]struct {
		deliveries []delivery
		applied    int
		excused    []cause
		violations int
	}{
		"resent and applied once":  {[]delivery{broken("n1", 1, 2), last}, 1, nil, 0},
		"an excuse that is unused": {[]delivery{broken("n1", 9, 10), last}, 1, nil, 0},
		"its node died":            {[]delivery{broken("n1", 9, 10), last}, 2, []cause{death}, 0},
		"its node was paused":      {[]delivery{broken("n2", 21, 26), last}, 2, []cause{pause}, 0},
		"its node stalled":         {[]delivery{broken("n3", 39, 44), last}, 2, []cause{stall}, 0},
		"two outages":              {[]delivery{broken("n1", 9, 10), broken("n2", 21, 26), last}, 3, []cause{death}, 0},
		"another node died":        {[]delivery{broken("n2", 9, 12), last}, 2, nil, 1},
		"its node died afterwards": {[]delivery{broken("n1", 8, 9), last}, 2, nil, 1},
		"its node had died before": {[]delivery{broken("n1", 12, 13), last}, 2, nil, 1},
		"a paused node's TRYAGAIN": {[]delivery{{"n2", 21, 30, false, false}, last}, 2, nil, 1},
		"its node had restarted":   {[]delivery{{"n1", 12, 13, true, true}, last}, 2, []cause{staleName}, 0},
		"a death after the resend": {[]delivery{broken("n1", 1, 2), broken("n1", 9, 10)}, 2, nil, 1},
		"one outage for two":       {[]delivery{broken("n1", 9, 10), broken("n2", 12, 13), last}, 3, nil, 1},
	} {
		calls := []call{{name: "a", lengths: []int{c.applied}, deliveries: c.deliveries}}
		violations, excused := auditCalls(calls, slices.Repeat([]string{"a.0"}, c.applied), &known)
		if len(violations) != c.violations || !slices.Equal(excused, c.excused) {
			t.Errorf("%s: found %q, and excused %v", name, violations, excused)
		}
	}
}

func TestAStockClientsLostAndTornCallsAreSeen(t *testing.T) {
	for name, c := range map[string]struct {
		call       call
		list       string
		violations int
	}{
		"a whole pipeline":       {call{lengths: []int{1, 3}}, "a.0 b.0 a.1", 0},
		"half of one in doubt":   {call{lengths: []int{0, 0}}, "a.0", 0},
		"a lost push":            {call{lengths: []int{1, 2}}, "a.0", 1},
		"a push that has moved":  {call{lengths: []int{1}}, "b.0 a.0", 1},
		"half of a transaction":  {call{lengths: []int{0, 0}, isTransaction: true}, "a.0", 1},
		"a pipeline's head anew": {call{lengths: []int{2, 3}}, "a.0 a.0 a.1", 1},
	} {
		c.call.name = "a"
		if violations, _ := auditCalls([]call{c.call}, strings.Fields(c.list), &outages{}); len(violations) != c.violations {
			t.Errorf("%s: found %q", name, violations)
		}
	}
}
