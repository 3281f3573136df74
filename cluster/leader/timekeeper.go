package leader

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/clock"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// A new leader waits for a majority of wall clocks to agree: briefly if it has
	// a reading, and for longer if only they can say how long the cluster was down.
	wallWaitWithReading = 100 * time.Millisecond
	wallWaitAfterOutage = time.Second

	// A peer's wall clock counts if its answer took less than slowestWallSample,
	// and for wallSampleLife after that.
	slowestWallSample = 200 * time.Millisecond
	wallSampleLife    = 3 * peer.ProbeInterval

	// The offset is corrected once it has been off at driftChecks checks in a row, by
	// more than the error of measuring it, in milliseconds. A peer's clock is
	// read less exactly than this node's.
	ownWallTolerance  = 25
	peerWallTolerance = 200
	driftChecks       = 3

	// tickGrace is how many milliseconds after a deadline the leader waits for a batch to
	// pass it, before it spends an entry on that alone.
	tickGrace = 2
)

// timekeeper decides where the term's clock starts, keeps the offset to Unix time, and
// logs the deadlines that pass. It needs no lock, as each field has one writer.
type timekeeper struct {
	replica   Replica
	progress  *progress
	commit    func(fsm.Body) (fsm.Index, error)
	now       func() logical.Time
	wallClock func() time.Time

	// drifting counts the checks in a row at which the offset was off.
	drifting int
	// awaited is the deadline that runTicks sleeps until, or logical.Never.
	awaited atomic.Int64
	wake    sched.Signal
}

// resume returns the time at which the term's clock starts, and the term's first entry.
// last is where the whole log leads to.
func (t *timekeeper) resume(ctx context.Context, last fsm.Progress, latest clock.Reading) (logical.Time, fsm.Clock) {
	timeout := wallWaitAfterOutage
	if latest.Term == last.Term && last.Term != 0 {
		timeout = wallWaitWithReading
	}
	wall := t.awaitWall(ctx, timeout)
	now := clock.Resume(last, latest, wall.time, wall.agreed)
	entry := fsm.Clock{Offset: last.Clock.Offset, Verified: wall.agreed}
	if last.Term == 0 || (wall.agreed && wall.isOff(now, entry.Offset)) {
		entry.Offset = wall.offset(now)
	}
	return now, entry
}

// wallTime is what the voters' wall clocks say. Unless they have agreed, it is
// only what this node's says.
type wallTime struct {
	time      logical.Unix
	agreed    bool
	tolerance logical.Offset
	heardAll  bool
}

func (w wallTime) offset(now logical.Time) logical.Offset {
	return logical.Offset(w.time) - logical.Offset(now)
}

func (w wallTime) isOff(now logical.Time, offset logical.Offset) bool {
	drift := w.offset(now) - offset
	return max(drift, -drift) > w.tolerance
}

func (t *timekeeper) wall() wallTime {
	voters, quorum := t.progress.voters()
	var others []logical.Unix
	for _, f := range voters {
		age, roundTrip := time.Since(f.ackedAt), f.ackedAt.Sub(t.progress.began)-f.ack.Sent
		if age < wallSampleLife && roundTrip < slowestWallSample {
			others = append(others, f.ack.Wall+logical.Unix(age.Milliseconds()))
		}
	}
	own := logical.Unix(t.wallClock().UnixMilli())
	wall := wallTime{tolerance: ownWallTolerance, heardAll: len(others) == len(voters)}
	wall.time, wall.agreed = clock.AgreeOnWall(own, others, quorum)
	if wall.time != own {
		wall.tolerance = peerWallTolerance
	}
	return wall
}

func (t *timekeeper) awaitWall(ctx context.Context, timeout time.Duration) wallTime {
	for start := time.Now(); ; {
		if wall := t.wall(); wall.agreed || wall.heardAll || time.Since(start) > timeout || ctx.Err() != nil {
			return wall
		}
		select {
		case <-t.progress.acked:
		case <-time.After(pollInterval):
			t.progress.probeAll()
		}
	}
}

// correctOffset logs that Unix time has moved away from the offset. If that fails, the next check tries again.
func (t *timekeeper) correctOffset(ctx context.Context) {
	var logged fsm.Clock
	if !t.replica.InspectUntil(ctx, func(m *fsm.Machine, _ logical.Time) { logged = m.Progress().Clock }) {
		return
	}
	wall, now := t.wall(), t.now()
	t.drifting++
	if !wall.agreed || (logged.Verified && !wall.isOff(now, logged.Offset)) {
		t.drifting = 0
	} else if t.drifting >= driftChecks {
		_, _ = t.commit(fsm.Clock{Offset: wall.offset(now), Verified: true})
	}
}

// expect wakes runTicks for a deadline that is earlier than the one that it awaits.
func (t *timekeeper) expect(deadline logical.Time) {
	if awaited := logical.Time(t.awaited.Load()); logical.Earliest(awaited, deadline) != awaited {
		t.wake.Raise()
	}
}

// runTicks appends a tick whenever a deadline has passed and no other entry has come to
// act on it. So an idle cluster writes nothing, and a busy one seldom needs a tick.
func (t *timekeeper) runTicks(ctx context.Context) {
	const longestSleep = 60_000 // keeps a deadline centuries away from overflowing a Duration
	for ctx.Err() == nil {
		var deadline logical.Time
		var backlog, onlyKeys bool
		t.replica.InspectUntil(ctx, func(m *fsm.Machine, _ logical.Time) {
			deadline = m.State().NextDeadline()
			backlog = deadline < m.Progress().Time
			lease := m.State().Locks.NextDeadline()
			onlyKeys = lease == logical.Never || lease > t.now()
			t.awaited.Store(int64(deadline))
		})
		wait := min(deadline.Add(1+tickGrace)-t.now(), longestSleep)
		if deadline == logical.Never {
			wait = longestSleep
		} else if backlog || wait <= 0 {
			began := time.Now()
			if _, err := t.commit(fsm.Tick{}); err != nil {
				sched.Sleep(ctx, retryInterval)
			} else if backlog && onlyKeys {
				// Commits do not wait for followers to apply, and they must not fall behind.
				sched.Sleep(ctx, min(time.Since(began), pollInterval))
			}
			continue
		}
		select {
		case <-time.After(time.Duration(wait) * time.Millisecond):
		case <-t.wake:
		case <-ctx.Done():
		}
	}
}
