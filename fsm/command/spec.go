package command

import (
	"iter"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

// Spec is one row of the command table.
type Spec struct {
	// Name is in lower case. A subcommand is named as in "object|encoding".
	Name string
	// Arity counts the arguments with the name. A negative one is a minimum.
	Arity int
	Flags Flags
	Keys  KeySpec
	// Access is set if the command does less than the usual to its keys, which is to read and
	// update each key of a Write, and to read each key of a read. So a row that lacks it asks
	// too many rights of a user, and never too few. A Cost takes a key that is only written for a destination.
	Access Access
	// Channels says which arguments are channels that a user must have the right to.
	Channels Channels
	// Routed, if set, returns the names beside its keys and locks that decide the command's slot on a shard.
	Routed func(t *Table, args []string) []string
	// Parts, if set, yields the commands of a transaction.
	Parts func(args []string) iter.Seq[[]string]
	// Prefixes, if set, returns how the names begin of the keys that the command finds by itself.
	// On a shard each must have a tag, so that all those keys are in the command's slot.
	Prefixes func(args []string) []string
	// Redact, if set, overwrites with Redacted each argument that may hold a password or its
	// hash. It gets a copy of the arguments, which is for SLOWLOG or MONITOR.
	Redact func(args []string)
	// GuardedAt, if set, is the argument at which another command begins, which this one runs.
	// The keys, the rights and the cost of that command count as this one's too.
	GuardedAt int
	// Cost, if set, returns the steps that a script pays for the work that can be foreseen
	// before the command runs. A handler charges for the rest with Call.Spend.
	Cost func(*Call) int
	// Since is the first level that has the command, and is left out in those of level 1.
	// Below it the state machine does not know the command, or its subcommands.
	Since level.Level
	// Syntax describes the arguments after the name. Upper-case words stand for
	// themselves and lower-case words for values; [x] is optional, (x) is a
	// group, | parts the choices within either, and a closing "..." repeats it:
	//
	//	key [NX | XX] score member [score member ...]
	//
	// A value named numkeys is the number of keys that follow it.
	Syntax  string
	Summary string
	// Group is the family, as COMMAND DOCS names it. Family sets it.
	Group string
	// Category, if set, takes the place of the group's among the ACL categories.
	Category Categories
	// Tips are for the clients of shards, and are Redis's if it has the command.
	Tips Tips

	// Prepare, if set, is called by the node that receives the command, with that node's
	// table. The arguments that it returns are queued, logged and run in place of the client's.
	Prepare func(t *Table, args []string) ([]string, Error)
	// Run is the handler. A command that only holds subcommands has none.
	Run func(*Call)
	// Cancel, if set, undoes what a call may have left waiting when its client
	// cannot be told the outcome. It gets the same arguments and ticket.
	Cancel func(*Call)

	// Subcommands and Parent are filled in by NewTable.
	Subcommands   []*Spec
	Parent        *Spec
	categoryNames []string
	// hasSources means that the command reads some of its keys and does not change them.
	hasSources bool
}

// Flags say how a command is routed and where it may be used.
type Flags uint32

// A command with neither Write nor Stateless is a read: it runs on one node, at
// a confirmed read index, and must change nothing.
const (
	// Write goes through the log, and runs on every replica.
	Write Flags = 1 << iota
	// Stateless does not look at the replicated state, and needs no leader.
	Stateless
	// Grows can use more memory, and is refused past maxmemory.
	Grows
	// Builds can add far more to the keys than its request holds.
	Builds
	// Fast takes constant or logarithmic time.
	Fast
	// Blocking may wait, and then nothing behind it on its connection starts.
	Blocking
	// Admin is for operators.
	Admin
	// Dangerous can stall or empty the store.
	Dangerous
	// NoScript cannot be called from a script.
	NoScript
	// NoData is a Write that changes no key by itself, such as PUBLISH. The end of a grant may delete some.
	NoData
	// Internal is sent by a node on a client's behalf. Clients cannot name it.
	Internal
	// WhileSubscribed may be sent on a RESP2 connection that has subscriptions.
	WhileSubscribed
	// ChangesUsers can delete the caller's own user, or take rights from it.
	ChangesUsers
	// ReadsSubscribers reports on the subscribers of all nodes. At level 1 the state has none,
	// so the node that receives the command answers from its own.
	ReadsSubscribers
	// SelectsDB switches to the database that its first argument names.
	SelectsDB
	// RunsScript runs Lua, which calls other commands as its parts.
	RunsScript
	// RunsTransaction runs queued commands as its parts. Only the parts are checked against the
	// user's rights, since the command itself must end its watch whoever sends it.
	RunsTransaction
	// Renews extends the grant that its first two arguments name, by lock and owner, and
	// changes nothing else. It need not wait for slow commands. See fsm.Forecast.
	Renews
	// Releases can end or shorten the grant that its first two arguments name.
	Releases
	// Breaks can end any grant of the lock that its first argument names.
	Breaks
	// GuardsTransaction makes the connection's next transaction depend on the grant that its
	// two arguments name, by lock and token.
	GuardsTransaction
	// NoTouch looks at a key without that counting as a use of it.
	NoTouch
	// AllSlots acts on all keys, or all locks. On a shard it waits while any slot is frozen.
	AllSlots
	// NotOnShard would act beyond a shard's own slots, or its one database.
	NotOnShard
	// TakesLocks can take any grant away to another shard.
	TakesLocks
	// Replays runs the commands of a Redis that is being followed, as its parts.
	Replays
)

// Has reports whether the command has any of the flags.
func (s *Spec) Has(flags Flags) bool { return s.Flags&flags != 0 }

// ChangesKeys reports whether the command may change a key.
func (s *Spec) ChangesKeys() bool { return s.Has(Write) && !s.Has(NoData) }

// ChangesData reports whether the command is an application's, and changes keys or functions
// by itself and not through its parts.
func (s *Spec) ChangesData() bool {
	return s.ChangesKeys() && !s.Has(Admin|RunsScript|RunsTransaction) && s.GuardedAt == 0
}

// MayChangeLocks reports whether the command may begin or end a grant.
func (s *Spec) MayChangeLocks() bool {
	return s.Has(Write) && !s.Has(Renews) && (s.Keys.NamesLocks() || s.Has(RunsScript|RunsTransaction))
}

// Accepts reports whether a request of argc arguments, with the name, has the
// right arity.
func (s *Spec) Accepts(argc int) bool {
	return argc == s.Arity || (s.Arity < 0 && argc >= -s.Arity)
}

// Title returns the name as a user types it: "OBJECT ENCODING".
func (s *Spec) Title() string {
	return strings.ToUpper(strings.ReplaceAll(s.Name, "|", " "))
}

// Family puts rows in a group.
func Family(group string, specs []Spec) []Spec {
	for i := range specs {
		specs[i].Group = group
	}
	return specs
}
