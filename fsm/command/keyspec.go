package command

import "github.com/latchkey-kv/latchkey/resp"

// KeySpec says which arguments are keys. The zero KeySpec says that none are.
type KeySpec struct {
	// Every Step-th argument from First to Last is a key. The name is argument
	// 0, and a negative Last counts from the end.
	First, Last, Step int
	// CountAt, if set, is the argument that says how many more keys follow it.
	CountAt int
	// ValuesEach is how many other arguments follow each of those keys.
	ValuesEach int
	// Find, if set, returns the positions of keys that only options reveal.
	Find func(args []string) []int
	// Options describes those keys to clients. Without it they must ask COMMAND GETKEYS.
	Options []KeyOption

	// LockAt, if set, is the argument that names a lock, and LockCountAt the argument that
	// says how many names of locks follow it. Users' key patterns apply to these names, but
	// locks are not in the keyspace: only Locks returns them.
	LockAt, LockCountAt int
}

// KeyOption is a keyword that a key follows. It is looked for from the argument From on.
type KeyOption struct {
	Keyword string
	From    int
	// TakesHalf means that the first half of all that follows it are keys.
	TakesHalf bool
}

// The usual places for keys.
var (
	OneKey            = KeySpec{First: 1, Last: 1, Step: 1}
	TwoKeys           = KeySpec{First: 1, Last: 2, Step: 1}
	SubcommandKey     = KeySpec{First: 2, Last: 2, Step: 1}
	KeysBeforeTimeout = KeySpec{First: 1, Last: -2, Step: 1}
	AllKeys           = KeySpec{First: 1, Last: -1, Step: 1}
)

// Any reports whether the command can have keys.
func (k KeySpec) Any() bool { return k.Step > 0 || k.Movable() }

// Movable reports whether First, Last and Step leave some keys out.
func (k KeySpec) Movable() bool { return k.CountAt > 0 || k.Find != nil }

// Positions returns where the keys are in a request of the right arity.
func (k KeySpec) Positions(args []string) []int {
	var positions []int
	last := k.Last
	if last < 0 {
		last += len(args)
	}
	for i := k.First; k.Step > 0 && i <= min(last, len(args)-1); i += k.Step {
		positions = append(positions, i)
	}
	if k.CountAt > 0 && k.CountAt < len(args) {
		step := 1 + k.ValuesEach
		if count, ok := resp.ParseInt(args[k.CountAt]); ok && count <= int64((len(args)-1-k.CountAt+k.ValuesEach)/step) {
			for i := range int(count) {
				positions = append(positions, k.CountAt+1+i*step)
			}
		}
	}
	if k.Find != nil {
		positions = append(positions, k.Find(args)...)
	}
	return positions
}

// NamesLocks reports whether the command names locks.
func (k KeySpec) NamesLocks() bool { return k.LockAt > 0 || k.LockCountAt > 0 }

// Locks returns the names of the locks in a request of the right arity.
func (k KeySpec) Locks(args []string) (names []string) {
	if k.LockAt > 0 {
		names = append(names, args[k.LockAt])
	}
	for _, position := range (KeySpec{CountAt: k.LockCountAt}).Positions(args) {
		names = append(names, args[position])
	}
	return names
}
