package command

import "cmp"

// MaxMemory returns the size of the keys past which they may not grow, or 0 for none.
func (s *State) MaxMemory() int64 { return cmp.Or(s.Settings.MaxMemory, s.Memory.Keys()) }

// IsOutOfMemory reports whether the keys have outgrown maxmemory.
func (s *State) IsOutOfMemory() bool {
	// Programs test their handling of OOM with a limit of 1, often with no keys.
	const emptyBytes = 2
	limit := s.MaxMemory()
	return limit > 0 && max(s.Keys.Bytes(), emptyBytes) > limit
}
