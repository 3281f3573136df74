package disk

import "math/rand/v2"

// sectorBytes is the most that a disk writes all or nothing.
const sectorBytes = 512

// luck decides what one power loss keeps of the changes that were not synced.
type luck struct {
	random *rand.Rand
	// share is the chance that each change has.
	share float64
}

// drawLuck drops everything half of the time.
func drawLuck(random *rand.Rand) luck {
	return luck{random, [...]float64{0, 0, 0, 0.5, 0.5, 0.9}[random.IntN(6)]}
}

func (l luck) survives() bool { return l.share > 0 && l.random.Float64() < l.share }

// size returns the size that a file is left with: the old, the new, or one between if it has grown.
func (l luck) size(synced, cached int64) int64 {
	switch {
	case l.survives():
		return cached
	case cached > synced && l.survives():
		return synced + l.random.Int64N(cached-synced)
	}
	return synced
}
