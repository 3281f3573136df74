package cluster

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	// A new leader waits for a majority of wall clocks to agree: briefly if it has
	// a reading, and for longer if only they can say how long the cluster was down.
	wallWaitWithReading = 100 * time.Millisecond
	wallWaitAfterOutage = time.Second

	// A peer's wall clock counts if its answer took less than slowestWallSample,
	// and for wallSampleLife after that.
	slowestWallSample = 200 * time.Millisecond
	wallSampleLife    = 3 * beat

	// The offset is corrected once it has been off for driftBeats in a row, by
	// more than the error of measuring it, in milliseconds. A peer's clock is
	// read less exactly than this node's.
	ownWallTolerance  = 25
	peerWallTolerance = 200
	driftBeats        = 3

	// tickGrace is how long after a deadline the leader waits for a batch to pass
	// it, before it spends an entry on that alone.
	tickGrace = 2

	// silenceTimeout is how long a node may go unheard before the places that
	// its clients hold in queues are given up.
	silenceTimeout = 2 * time.Second
)

// begin sets the term's clock going, and commits its first entry.
func (l *leadership) begin() error {
	l.probeAll()
	if err := await(l.ctx, l.core.Barrier(0)); err != nil {
		return err
	}
	last, latest := l.node.replica.progress(), l.node.clock.get()
	patience := wallWaitAfterOutage
	if latest.term == last.Term && last.Term != 0 {
		patience = wallWaitWithReading
	}
	wall := l.awaitWall(patience)
	now := resume(last, latest, wall.time, wall.agreed)
	l.clock = reading{time: now, at: time.Now()}

	clock := fsm.Clock{Offset: last.Clock.Offset, Verified: wall.agreed}
	if last.Term == 0 || (wall.agreed && wall.isOff(now, clock.Offset)) {
		clock.Offset = wall.offset(now)
	}
	var err error
	if l.first, err = l.commit(clock); err != nil {
		return err
	}
	if err := l.logFoundingLevel(); err != nil {
		return err
	}
	return l.logMemoryLimits()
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

func (l *leadership) wall() wallTime {
	l.mu.Lock()
	defer l.mu.Unlock()
	var others []logical.Unix
	heardAll := true
	for _, f := range l.followers {
		if !f.voter {
			continue
		}
		age, roundTrip := time.Since(f.ackedAt), f.ackedAt.Sub(l.began)-f.ack.Sent
		if age < wallSampleLife && roundTrip < slowestWallSample {
			others = append(others, f.ack.Wall+logical.Unix(age.Milliseconds()))
		} else {
			heardAll = false
		}
	}
	own := logical.Unix(l.node.config.WallClock().UnixMilli())
	wall := wallTime{tolerance: ownWallTolerance, heardAll: heardAll}
	if wall.time, wall.agreed = agreeOnWall(own, others, l.quorum); wall.time != own {
		wall.tolerance = peerWallTolerance
	}
	return wall
}

func (l *leadership) awaitWall(patience time.Duration) wallTime {
	for start := time.Now(); ; {
		if wall := l.wall(); wall.agreed || wall.heardAll || time.Since(start) > patience || l.ctx.Err() != nil {
			return wall
		}
		select {
		case <-l.acked:
		case <-time.After(pulse / 5):
			l.probeAll()
		}
	}
}

// runUpkeep logs what only the leader can see: that Unix time has moved away
// from the offset, or that a node has gone silent. A failure is met again at
// the next beat.
func (l *leadership) runUpkeep() {
	drifting := 0
	for nextBeat(l.ctx) {
		clock := l.node.replica.progress().Clock
		wall, now := l.wall(), l.clock.now()
		if drifting++; !wall.agreed || (clock.Verified && !wall.isOff(now, clock.Offset)) {
			drifting = 0
		} else if drifting >= driftBeats {
			_, _ = l.commit(fsm.Clock{Offset: wall.offset(now), Verified: true})
		}
		for _, silence := range l.silences() {
			_, _ = l.commit(silence)
		}
	}
}

// silences returns the incarnations that hold tickets, but are no longer heard.
func (l *leadership) silences() (due []fsm.Silence) {
	var silent []string
	l.mu.Lock()
	for _, f := range l.followers {
		if min(time.Since(f.ackedAt), time.Since(l.began)) > silenceTimeout {
			silent = append(silent, f.id)
		}
	}
	l.mu.Unlock()
	l.node.Inspect(func(m *fsm.Machine, _ logical.Time) {
		for _, member := range m.Members() {
			if slices.Contains(silent, member.Node) && m.State().HasTickets(member.Incarnation) {
				due = append(due, fsm.Silence{Incarnation: member.Incarnation})
			}
		}
	})
	return due
}

// ticker is the state of runTicks.
type ticker struct {
	// awaited is the deadline that it sleeps until, or logical.Never.
	awaited atomic.Int64
	wake    signal
}

// expectDeadline tells runTicks of the state machine's next deadline.
func (l *leadership) expectDeadline(deadline logical.Time) {
	if awaited := logical.Time(l.ticker.awaited.Load()); logical.Earliest(awaited, deadline) != awaited {
		l.ticker.wake.raise()
	}
}

// runTicks appends a tick whenever a deadline has passed and no other entry has
// come to act on it. So an idle cluster writes nothing, and a busy one no more.
func (l *leadership) runTicks() {
	const longestSleep = 60_000 // keeps a deadline centuries away from overflowing a Duration
	for l.ctx.Err() == nil {
		var deadline logical.Time
		var backlog, onlyKeys bool
		l.node.Inspect(func(m *fsm.Machine, _ logical.Time) {
			deadline = m.State().NextDeadline()
			backlog = deadline < m.Progress().Time
			lease := m.State().Locks.NextDeadline()
			onlyKeys = lease == logical.Never || lease > l.clock.now()
			l.ticker.awaited.Store(int64(deadline))
		})
		wait := min(deadline.Add(1+tickGrace)-l.clock.now(), longestSleep)
		if deadline == logical.Never {
			wait = longestSleep
		} else if backlog || wait <= 0 {
			began := time.Now()
			if _, err := l.commit(fsm.Tick{}); err != nil {
				sleep(l.ctx, pulse)
			} else if backlog && onlyKeys {
				// Commits do not wait for followers to apply, and they must not fall behind.
				sleep(l.ctx, min(time.Since(began), pulse/5))
			}
			continue
		}
		select {
		case <-time.After(time.Duration(wait) * time.Millisecond):
		case <-l.ticker.wake:
		case <-l.ctx.Done():
		}
	}
}
