package rdb

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Target is the server that is to load an export. The zero Target stands for any of
// them, from Redis 7.2 and Valkey 7.2 on.
type Target struct {
	Valkey       bool
	Major, Minor int
	// Unpadded says how it lays out a stream that has DisputedSizes.
	Unpadded bool
}

var targetForm = regexp.MustCompile(`^(redis|valkey)[- ]?(\d{1,3})\.(\d{1,3})(\.\d+)?$`)

// ParseTarget reads a server's name and version, such as redis-7.4 or valkey-9.1.0.
func ParseTarget(text string) (Target, error) {
	parts := targetForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return Target{}, fmt.Errorf("expected a server and its version, such as redis-7.2, redis-8.8 or valkey-9.1, not %q", text)
	}
	t := Target{Valkey: parts[1] == "valkey"}
	t.Major, _ = strconv.Atoi(parts[2]) // they are a few digits
	t.Minor, _ = strconv.Atoi(parts[3])
	if !t.Valkey && !t.isAtLeast(5, 0) || t.Valkey && !t.isAtLeast(7, 2) {
		return Target{}, errors.New("the oldest servers that can load an export are Redis 5.0 and Valkey 7.2")
	}
	t.Unpadded = t.isRedis(8, 8) || t.isValkey(9, 1)
	return t, nil
}

// IsAny reports whether no server has been chosen.
func (t Target) IsAny() bool { return t == Target{} }

func (t Target) String() string {
	if t.Valkey {
		return fmt.Sprintf("Valkey %d.%d", t.Major, t.Minor)
	}
	return fmt.Sprintf("Redis %d.%d", t.Major, t.Minor)
}

func (t Target) isAtLeast(major, minor int) bool {
	return t.Major > major || (t.Major == major && t.Minor >= minor)
}

func (t Target) isRedis(major, minor int) bool  { return !t.Valkey && t.isAtLeast(major, minor) }
func (t Target) isValkey(major, minor int) bool { return t.Valkey && t.isAtLeast(major, minor) }

// Feature is a kind of data that not every server loads, or not in the same form.
type Feature int

// The features.
const (
	Functions Feature = iota
	Streams
	// DisputedSizes are the sizes of a stream's texts for which backLengthBytes pads.
	// Servers that differ in this cannot read each other's streams, whatever the version.
	DisputedSizes
	// FieldDeadlines have one form in Redis, and another in Valkey.
	FieldDeadlines
	ReleasedEntries
	// Receipts are left out for a server that lacks XADD IDMP, where nothing could look at them.
	Receipts

	FeatureCount
)

// DisputedTextBytes is the least of the DisputedSizes.
const DisputedTextBytes = 16378

var features = [FeatureCount]struct {
	name, servers string
	isIn          func(Target) bool
}{
	Functions: {"functions", "Redis 7.0 or later, or Valkey",
		func(t Target) bool { return t.IsAny() || t.isAtLeast(7, 0) }},
	Streams: {"streams", "Redis 7.2 or later, or Valkey",
		func(t Target) bool { return t.IsAny() || t.isAtLeast(7, 2) }},
	DisputedSizes: {"texts of exactly 16,378 or 2,097,146 bytes in streams", "one layout from Redis 8.8 and Valkey 9.1 on, and another before",
		func(t Target) bool { return !t.IsAny() }},
	FieldDeadlines: {"hashes with deadlines on fields", "one form from Redis 7.4 on, and another from Valkey 9 on",
		func(t Target) bool { return t.isRedis(7, 4) || t.isValkey(9, 0) }},
	ReleasedEntries: {"entries released by XNACK", "Redis 8.8 or later",
		func(t Target) bool { return t.isRedis(8, 8) }},
	Receipts: {"streams that have had XADD IDMP", "Redis 8.8 or later to go on refusing repeats",
		func(t Target) bool { return !t.IsAny() }},
}

func (f Feature) String() string { return features[f].name }

// Needs says which servers have the feature.
func (f Feature) Needs() string { return features[f].servers }

// Has reports whether the target loads a feature.
func (t Target) Has(f Feature) bool { return features[f].isIn(t) }

// Version is a version of the format.
type Version uint16

const (
	// PlainVersion is Redis 5.0's, which has all types but streams as they are written here.
	PlainVersion Version = 9
	// FunctionsVersion is Redis 7.0's.
	FunctionsVersion Version = 10
)

// OldestServers names the first releases that load the version.
func (v Version) OldestServers() string {
	switch v {
	case PlainVersion:
		return "Redis 5.0 or later, or Valkey"
	case FunctionsVersion:
		return Functions.Needs()
	case timedHashVersion:
		return "Redis 7.4 or later"
	case newestRedisVersion:
		return ReleasedEntries.Needs()
	case firstValkeyVersion:
		return "Valkey 9 or later"
	}
	return Streams.Needs()
}
