package command

// Level is a generation of behaviour. Replicas that run different releases must
// still give the same results, so a release that changes what a logged command
// does, or adds one, keeps to the old ways until State.Level reaches its own.
type Level uint64

// FirstLevel is where a cluster starts, and LatestLevel the highest that this
// release can follow.
const (
	FirstLevel  Level = 1
	LatestLevel Level = 1
)
