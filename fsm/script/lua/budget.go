package lua

import (
	"errors"
	"strings"
)

// Budget is what a run may spend.
type Budget struct {
	// Steps counts work. One step is about one node of a syntax tree evaluated.
	Steps int64
	// Bytes counts memory as it is allocated.
	Bytes int64
	// Reclaims has a census give back the bytes of garbage, whenever none are left.
	Reclaims bool
}

// The reasons for which a run is aborted.
var (
	ErrSteps      = errors.New("out of steps")
	ErrBytes      = errors.New("out of memory")
	ErrCoroutines = errors.New("too many coroutines")
)

// The sizes that are charged. They are constants, so that all processors agree.
const (
	valueBytes    = 24
	nodeBytes     = 56
	tableBytes    = 80
	functionBytes = 64
	pointerBytes  = 8

	allocSteps       = 8  // for any allocation, including the work of collecting it
	allocBytesAStep  = 8  // for clearing and filling it
	searchBytesAStep = 32 // for comparing or searching with vector instructions
)

// Step charges for n steps of work.
func (s *State) Step(n int) {
	s.left.Steps -= int64(n)
	if s.left.Steps < 0 {
		s.Abort(ErrSteps)
	}
}

// Scan charges for comparing, copying or searching n bytes in bulk.
func (s *State) Scan(n int) { s.Step(n / searchBytesAStep) }

// Alloc charges for n bytes, which the caller is about to allocate.
func (s *State) Alloc(n int) {
	s.left.Bytes -= int64(n)
	if s.left.Bytes < 0 {
		s.reclaim(n)
	}
	if len(s.frames) > 0 {
		s.frame().allocated += n
	}
	s.Step(allocSteps + n/allocBytesAStep)
}

// Keep is Alloc for memory that is in no Lua value, and stays until the run ends.
func (s *State) Keep(n int) {
	s.Alloc(n)
	s.kept += int64(n)
}

// Spent returns the steps that have been charged for.
func (s *State) Spent() int64 { return s.budget.Steps - s.left.Steps }

// Used returns the bytes that count against the budget.
func (s *State) Used() int64 { return s.budget.Bytes - s.left.Bytes }

// Exceeded notes the message of an error that is about to be thrown, or returned, because
// of a limit and not because the code is wrong. Unlike an abort, it can be caught.
func (s *State) Exceeded(message string) { s.exceeded = message }

// IsExceeded reports whether the text of an error is, or quotes, the last such message.
func (s *State) IsExceeded(text string) bool {
	return s.exceeded != "" && strings.Contains(text, s.exceeded)
}

func (s *State) overflow(message string) {
	s.Exceeded(message)
	s.Fault("%s", message)
}

// Abort ends the run at once. No Protect stops it, and Run returns the reason.
func (s *State) Abort(reason error) {
	s.aborted, s.thrown = reason, nil
	panic(reason)
}
