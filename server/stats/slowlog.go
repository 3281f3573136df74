package stats

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// How much of a slow command is kept.
const (
	slowArgs     = 32
	slowArgBytes = 128
)

// SlowCall is an entry of a SlowLog.
type SlowCall struct {
	ID            int64
	At            time.Time
	Took          time.Duration
	Args          []string
	Address, Name string
}

// SlowLog remembers the latest slow commands. The zero SlowLog is empty.
type SlowLog struct {
	mu     sync.Mutex
	calls  []SlowCall // oldest first
	nextID int64
}

// Add records a call, and forgets all but the last keep.
func (l *SlowLog) Add(call SlowCall, keep int64) {
	call.Args = abridge(call.Args)
	l.mu.Lock()
	defer l.mu.Unlock()
	call.ID = l.nextID
	l.nextID++
	l.calls = append(l.calls, call)
	l.calls = l.calls[max(0, int64(len(l.calls))-keep):]
}

func abridge(args []string) []string {
	kept := slices.Clone(args[:min(len(args), slowArgs)])
	for i, arg := range kept {
		if more := len(arg) - slowArgBytes; more > 0 {
			kept[i] = fmt.Sprintf("%s... (%d more bytes)", arg[:slowArgBytes], more)
		} else {
			kept[i] = strings.Clone(arg)
		}
	}
	if len(args) > slowArgs {
		kept[slowArgs-1] = fmt.Sprintf("... (%d more arguments)", len(args)-slowArgs+1)
	}
	return kept
}

// Latest returns up to n calls, newest first.
func (l *SlowLog) Latest(n int64) []SlowCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	latest := slices.Clone(l.calls[max(0, int64(len(l.calls))-n):])
	slices.Reverse(latest)
	return latest
}

// Len returns the number of calls remembered.
func (l *SlowLog) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.calls)
}

// Reset forgets every call.
func (l *SlowLog) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls = nil
}
