package clock

import (
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

func TestANewLeaderResumesLateRatherThanEarly(t *testing.T) {
	const hour = 3_600_000
	last := fsm.Progress{Term: 5, Time: 10 * hour, Clock: fsm.Clock{Offset: 100 * hour, Verified: true}}
	unverified := last
	unverified.Clock.Verified = false
	readingOf := func(term fsm.Term, at logical.Time) Reading {
		return Reading{Term: term, time: at, monotonic: func() time.Duration { return time.Hour }}
	}
	for name, c := range map[string]struct {
		last   fsm.Progress
		latest Reading
		wall   logical.Unix
		agreed bool
		want   logical.Time
	}{
		"a new cluster":                   {fsm.Progress{}, Reading{}, 150 * hour, true, firstTime},
		"a reading, and the time since":   {last, readingOf(5, 12*hour), 150 * hour, true, 13 * hour},
		"a reading of an older term":      {last, readingOf(4, 12*hour), 150 * hour, false, 10 * hour},
		"downtime, less the margin":       {last, Reading{}, 150 * hour, true, 50*hour - downtimeMargin},
		"wall clocks that went back":      {last, Reading{}, 105 * hour, true, 10 * hour},
		"an offset that nobody confirmed": {unverified, Reading{}, 150 * hour, true, 10 * hour},
	} {
		if got := Resume(c.last, c.latest, c.wall, c.agreed); got != c.want {
			t.Errorf("%s: resumed at %d, want %d", name, got, c.want)
		}
	}
}

func TestWallTimeNeedsAMajorityThatAgrees(t *testing.T) {
	for name, c := range map[string]struct {
		own    logical.Unix
		others []logical.Unix
		quorum int
		want   logical.Unix
		agreed bool
	}{
		"alone":                {7, nil, 1, 7, true},
		"one other is wrong":   {5000, []logical.Unix{90_000, 5100}, 2, 5000, true},
		"this one is wrong":    {90_000, []logical.Unix{5000, 5100}, 2, 5100, true},
		"one against one":      {90_000, []logical.Unix{5000}, 2, 90_000, false},
		"nobody answers":       {5000, nil, 2, 5000, false},
		"two of five together": {5000, []logical.Unix{5001, 9000, 9001, 20_000}, 3, 5000, false},
	} {
		if got, agreed := AgreeOnWall(c.own, c.others, c.quorum); got != c.want || agreed != c.agreed {
			t.Errorf("%s: got %d, %v; want %d, %v", name, got, agreed, c.want, c.agreed)
		}
	}
}

func TestAReadingThatArrivesLateMovesNoClockBack(t *testing.T) {
	var uptime time.Duration
	c := New(func() time.Duration { return uptime })
	if !c.Record("a", 2, 5000) || c.Record("a", 2, 4000) || c.Record("b", 1, 9000) {
		t.Error("only the first reading begins a term")
	}
	uptime += time.Second
	if latest := c.Latest(); latest.Leader != "a" || latest.Now() != 6000 {
		t.Errorf("the clock is %s's, and says %d", latest.Leader, latest.Now())
	}
}
