package command

import (
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Settings are what CONFIG SET changes. They are replicated, since a replica
// with other settings would give other results. Snapshots copy them by value.
type Settings struct {
	// MaxMemory is the size of the keys past which they may not grow, or 0.
	MaxMemory int64
	// MaxStringBytes is the longest that a string value may become.
	MaxStringBytes int64
}

func defaultSettings() Settings {
	return Settings{MaxStringBytes: limits.StringBytes}
}

func (s Settings) encode(e *wire.Encoder) {
	e.Int(s.MaxMemory)
	e.Int(s.MaxStringBytes)
}

func decodeSettings(d *wire.Decoder) Settings {
	return Settings{MaxMemory: d.Int(), MaxStringBytes: d.Int()}
}
