package pubsub

import "github.com/latchkey-kv/latchkey/internal/redis/glob"

// Kind is a way to subscribe. Each has names of its own.
type Kind int

// The kinds, as SUBSCRIBE, PSUBSCRIBE and SSUBSCRIBE make them. Their numbers are in
// the log and in snapshots.
const (
	Channel Kind = iota
	Pattern
	Shard
	Kinds
)

// Topic is what a client can subscribe to.
type Topic struct {
	Kind Kind
	Name string
}

// Bytes is about the most memory that one node's subscribers of a topic take in a Table.
func (t Topic) Bytes() int {
	const records, compiledPattern, compiledByte = 128, 2048, 32
	if t.Kind == Pattern {
		return records + compiledPattern + compiledByte*len(t.Name)
	}
	return records + len(t.Name)
}

// Hears reports whether the subscribers of a pattern get a channel's messages. As in
// Redis, not even a star matches the channel with the empty name.
func Hears(pattern glob.Pattern, channel string) bool {
	if channel == "" {
		return pattern == glob.Compile("")
	}
	return pattern.Match(channel)
}
