package lua

// Entry is a name in a library, with a function or else a value.
type Entry struct {
	Name  string
	Run   Native
	Value Value
}

// NewLibrary returns a frozen table of the entries.
func (s *State) NewLibrary(entries []Entry) *Table {
	t := s.NewTable(0, len(entries))
	for _, entry := range entries {
		if entry.Run != nil {
			entry.Value = s.NewFunction(entry.Run)
		}
		s.RawSet(t, Key(entry.Name), entry.Value)
	}
	t.Frozen = true
	return t
}
