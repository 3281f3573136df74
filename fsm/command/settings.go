package command

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/wire"
	"github.com/latchkey-kv/latchkey/resp"
)

// Settings are what CONFIG SET changes. They are replicated, since a replica
// with other settings would give other results. Snapshots copy them by value.
type Settings struct {
	// MaxMemory is the size of the keys past which they may not grow, or 0.
	MaxMemory int64
	// MaxStringBytes is the longest that an argument may be, or a string become.
	MaxStringBytes int64
	// MaxRequestBytes bounds one request.
	MaxRequestBytes int64
	// SlowLogMicros is the duration from which a command is noted as slow. If it
	// is negative, none is.
	SlowLogMicros int64
	// SlowLogLen is how many slow commands a node remembers.
	SlowLogLen int64
	// KeepAliveSeconds is the silence after which a client is probed, or 0.
	KeepAliveSeconds int64

	maxSparseBytes    int64 // of a HyperLogLog
	streamNodeEntries int64 // see streamBlockLen
	scriptBudget      int64 // in limits.ScriptBudgetUnit

	// table has the settings of one level.
	table []setting
	// texts holds every value, in the order of table; the fields above are
	// parsed from it. Snapshots share it, so it is cloned to be changed.
	texts []string
}

func defaultSettings(l level.Level) Settings {
	s := Settings{table: settingsAt(l, settingTable)}
	s.texts = make([]string, len(s.table))
	for i := range s.table {
		s.store(i, s.table[i].initial)
	}
	return s
}

// upgraded returns the settings of a higher level, with the values that have been changed.
func (s *Settings) upgraded(to level.Level) Settings {
	next := defaultSettings(to)
	for _, i := range s.changed() {
		next.store(next.find(s.table[i].names[0]), s.texts[i])
	}
	return next
}

// changed returns the places of the settings that differ from their defaults.
func (s *Settings) changed() (places []int) {
	for i, text := range s.texts {
		if text != s.table[i].initial {
			places = append(places, i)
		}
	}
	return places
}

// Is reports whether other is a copy of s, with no CONFIG SET in between.
func (s *Settings) Is(other *Settings) bool { return &s.texts[0] == &other.texts[0] }

func (s *Settings) store(i int, text string) {
	s.texts[i] = strings.Clone(text)
	if field := s.table[i].field; field != nil {
		*field(s), _ = resp.ParseInt(text)
	}
}

// number returns the value of a setting that is an integer.
func (s *Settings) number(name string) int64 {
	n, _ := resp.ParseInt(s.texts[s.find(name)])
	return n
}

// find returns the place in the table of a name or alias, or -1.
func (s *Settings) find(name string) int {
	return slices.IndexFunc(s.table, func(row setting) bool { return slices.Contains(row.names, name) })
}

// encode writes the name and value of each setting that has been changed, so
// that adding a setting does not change the format.
func (s *Settings) encode(e *wire.Encoder) {
	changed := s.changed()
	e.Count(len(changed))
	for _, i := range changed {
		e.Text(s.table[i].names[0])
		e.Text(s.texts[i])
	}
}

func decodeSettings(d *wire.Decoder, l level.Level) Settings {
	s := defaultSettings(l)
	for range d.Items() {
		name, text := d.Text(), d.Text()
		if i := s.find(name); i >= 0 {
			s.store(i, text)
		} else {
			d.Failf("the setting %q is unknown", name)
		}
	}
	return s
}
