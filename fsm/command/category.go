package command

import "github.com/latchkey-kv/latchkey/resp"

// Categories is a set of ACL categories.
type Categories uint32

// The categories, in the order in which replies list them.
const (
	CategoryKeyspace Categories = 1 << iota
	CategoryRead
	CategoryWrite
	CategorySet
	CategorySortedSet
	CategoryList
	CategoryHash
	CategoryString
	CategoryBitmap
	CategoryHyperLogLog
	CategoryGeo
	CategoryStream
	CategoryPubSub
	CategoryAdmin
	CategoryFast
	CategorySlow
	CategoryBlocking
	CategoryDangerous
	CategoryConnection
	CategoryTransaction
	CategoryScripting
	CategoryLock

	AllCategories Categories = 1<<iota - 1
)

var categoryNames = []string{
	"keyspace", "read", "write", "set", "sortedset", "list", "hash", "string", "bitmap", "hyperloglog", "geo", "stream",
	"pubsub", "admin", "fast", "slow", "blocking", "dangerous", "connection", "transaction", "scripting", "lock",
}

var categoryOfGroup = map[string]Categories{
	"generic": CategoryKeyspace, "set": CategorySet, "sorted-set": CategorySortedSet, "list": CategoryList,
	"hash": CategoryHash, "string": CategoryString, "bitmap": CategoryBitmap, "hyperloglog": CategoryHyperLogLog,
	"geo": CategoryGeo, "stream": CategoryStream, "pubsub": CategoryPubSub, "connection": CategoryConnection,
	"transactions": CategoryTransaction, "scripting": CategoryScripting, "lock": CategoryLock,
}

// CategoryNamed returns the category with a name, given in any letter case and
// without the @, or else 0.
func CategoryNamed(name string) Categories {
	for i, known := range categoryNames {
		if resp.Keyword(name) == resp.Keyword(known) {
			return 1 << i
		}
	}
	return 0
}

// Names returns the names of the categories, without the @.
func (c Categories) Names() (names []string) {
	for i, name := range categoryNames {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Categories returns the row's ACL categories. They follow from its flags and its
// group, unless the row says otherwise.
func (s *Spec) Categories() Categories {
	if s.Run == nil && len(s.Subcommands) > 0 {
		return CategorySlow
	}
	c := s.Category
	if c == 0 {
		c = categoryOfGroup[s.Group]
	}
	// @write and @read are only for commands that touch data, whatever else goes through the log.
	const notData = CategoryPubSub | CategoryConnection | CategoryTransaction | CategoryScripting
	if (c != 0 || s.Keys.Any()) && c&notData == 0 && !s.Has(Stateless|Admin) {
		c |= s.either(Write, CategoryWrite, CategoryRead)
	}
	return c | s.either(Fast, CategoryFast, CategorySlow) | s.either(Blocking, CategoryBlocking, 0) |
		s.either(Admin, CategoryAdmin, 0) | s.either(Admin|Dangerous, CategoryDangerous, 0)
}

func (s *Spec) either(flags Flags, with, without Categories) Categories {
	if s.Has(flags) {
		return with
	}
	return without
}
