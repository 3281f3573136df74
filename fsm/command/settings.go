package command

import (
	"slices"
	"strings"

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

	maxSparseBytes    int64 // of a HyperLogLog
	streamNodeEntries int64 // see streamBlockLen

	// texts holds every value, in the order of settingTable; the fields above are
	// parsed from it. Snapshots share it, so it is cloned to be changed.
	texts []string
}

func defaultSettings() Settings {
	s := Settings{texts: make([]string, len(settingTable))}
	for i := range settingTable {
		s.store(i, settingTable[i].initial)
	}
	return s
}

// Is reports whether other is a copy of s, with no CONFIG SET in between.
func (s *Settings) Is(other *Settings) bool { return &s.texts[0] == &other.texts[0] }

func (s *Settings) store(i int, text string) {
	s.texts[i] = strings.Clone(text)
	if field := settingTable[i].field; field != nil {
		*field(s), _ = resp.ParseInt(text)
	}
}

// number returns the value of a setting that is an integer.
func (s *Settings) number(name string) int64 {
	n, _ := resp.ParseInt(s.texts[findSetting(name)])
	return n
}

// findSetting returns the place in settingTable of a name or alias, or -1.
func findSetting(name string) int {
	return slices.IndexFunc(settingTable, func(s setting) bool { return slices.Contains(s.names, name) })
}

// encode writes the name and value of each setting that has been changed, so
// that adding a setting does not change the format.
func (s Settings) encode(e *wire.Encoder) {
	var changed []int
	for i, text := range s.texts {
		if text != settingTable[i].initial {
			changed = append(changed, i)
		}
	}
	e.Count(len(changed))
	for _, i := range changed {
		e.Text(settingTable[i].names[0])
		e.Text(s.texts[i])
	}
}

func decodeSettings(d *wire.Decoder) Settings {
	s := defaultSettings()
	for range d.Items() {
		name, text := d.Text(), d.Text()
		if i := findSetting(name); i >= 0 {
			s.store(i, text)
		} else {
			d.Failf("the setting %q is unknown", name)
		}
	}
	return s
}
