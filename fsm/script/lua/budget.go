package lua

import "errors"

// Budget is what a run may spend.
type Budget struct {
	// Steps counts work. One step is about one node of a syntax tree evaluated.
	Steps int64
	// Bytes counts memory as it is allocated. Nothing is ever given back, since
	// no two replicas collect garbage at the same moment.
	Bytes int64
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

	allocSteps       = 8  // for any allocation, with its collection
	allocBytesAStep  = 8  // for clearing and filling it
	searchBytesAStep = 32 // for comparing or searching with vector instructions
)

// Step charges for n steps of work.
func (s *State) Step(n int) {
	if s.left.Steps -= int64(n); s.left.Steps < 0 {
		s.Abort(ErrSteps)
	}
}

// Scan charges for comparing, copying or searching n bytes in bulk.
func (s *State) Scan(n int) { s.Step(n / searchBytesAStep) }

// Alloc charges for n bytes, which the caller is about to allocate.
func (s *State) Alloc(n int) {
	if s.left.Bytes -= int64(n); s.left.Bytes < 0 {
		s.Abort(ErrBytes)
	}
	s.Step(allocSteps + n/allocBytesAStep)
}

// Left returns what the run has not spent.
func (s *State) Left() Budget { return s.left }

// Abort ends the run at once. No Protect stops it, and Run returns the reason.
func (s *State) Abort(reason error) {
	s.aborted, s.thrown = reason, nil
	panic(reason)
}
