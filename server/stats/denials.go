package stats

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	keptDenials = 128
	// deniedTextBytes is how much of a key or a name is kept.
	deniedTextBytes = 1024
	// Like denials share an entry if they come within repeatWindow of each other.
	repeatWindow = time.Minute
)

// Denial is an entry of ACL LOG.
type Denial struct {
	Reason, Context, Object, User string
	// Client describes the connection that was last denied, at the time Last.
	Client      string
	First, Last time.Time
	ID, Count   int64
}

// DenialLog remembers what clients were lately denied. The zero DenialLog is empty.
type DenialLog struct {
	mu      sync.Mutex
	entries []Denial // newest first
	nextID  int64
	totals  map[string]int64
}

// Add records a denial. It sets First, ID and Count.
func (l *DenialLog) Add(d Denial) {
	for _, text := range []*string{&d.Object, &d.User} {
		*text = strings.Clone((*text)[:min(len(*text), deniedTextBytes)])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.totals == nil {
		l.totals = map[string]int64{}
	}
	l.totals[d.Reason]++
	if i := slices.IndexFunc(l.entries, d.repeats); i >= 0 {
		d.First, d.ID, d.Count = l.entries[i].First, l.entries[i].ID, l.entries[i].Count+1
		l.entries = slices.Delete(l.entries, i, i+1)
	} else {
		d.First, d.ID, d.Count = d.Last, l.nextID, 1
		l.nextID++
	}
	l.entries = slices.Insert(l.entries[:min(len(l.entries), keptDenials-1)], 0, d)
}

func (d Denial) repeats(old Denial) bool {
	return d.Reason == old.Reason && d.Context == old.Context && d.Object == old.Object && d.User == old.User &&
		d.Last.Sub(old.Last) < repeatWindow
}

// Latest returns up to n entries, newest first.
func (l *DenialLog) Latest(n int64) []Denial {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries[:min(max(n, 0), int64(len(l.entries)))])
}

// Total returns how many denials there have ever been for a reason.
func (l *DenialLog) Total(reason string) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.totals[reason]
}

// Reset forgets the entries, and keeps the totals.
func (l *DenialLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}
