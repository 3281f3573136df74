package stats

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
)

// Like denials share an entry if they come within repeatWindow of each other.
const repeatWindow = time.Minute

// Denial is an entry of ACL LOG.
type Denial struct {
	Reason                acl.Reason
	Context, Object, User string
	// Client describes the connection that was last denied, at the time Last.
	Client      string
	First, Last time.Time
	ID, Count   int64
}

// DenialLog remembers what clients were lately denied. The zero DenialLog is empty.
type DenialLog struct {
	totals [acl.ForChannel + 1]atomic.Int64

	mu      sync.Mutex
	entries []Denial // newest first
	nextID  int64
}

// Add records that something has just been denied, Count times. It sets the times and the ID.
func (l *DenialLog) Add(d Denial) {
	for _, text := range []*string{&d.Object, &d.User} {
		*text = strings.Clone((*text)[:min(len(*text), fsm.DeniedTextBytes)])
	}
	d.Last = time.Now()
	l.totals[d.Reason].Add(d.Count)
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.entries, d.repeats); i >= 0 {
		d.First, d.ID, d.Count = l.entries[i].First, l.entries[i].ID, l.entries[i].Count+d.Count
		l.entries = slices.Delete(l.entries, i, i+1)
	} else {
		d.First, d.ID = d.Last, l.nextID
		l.nextID++
	}
	l.entries = slices.Insert(l.entries[:min(len(l.entries), fsm.KeptDenials-1)], 0, d)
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
func (l *DenialLog) Total(reason acl.Reason) int64 { return l.totals[reason].Load() }

// Reset forgets the entries, and keeps the totals.
func (l *DenialLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}
