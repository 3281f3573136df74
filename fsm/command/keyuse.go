package command

import "github.com/latchkey-kv/latchkey/fsm/acl"

// KeyUse is what a command does to a key. The rights that a user needs follow from it, and
// so do the key flags of COMMAND. The zero KeyUse shows no contents, and changes nothing.
type KeyUse uint8

// The uses, which may be combined.
const (
	// UseRead shows contents, or copies them to another key.
	UseRead KeyUse = 1 << iota
	// UseUpdate changes contents, UseInsert only adds to them, and UseDelete only takes from them.
	UseUpdate
	UseInsert
	UseDelete
	// useBlind goes with a change that takes no account of the old value.
	useBlind
	// useVaries means that a request's options may ask for less.
	useVaries

	// UseOverwrite and UseCreate give the key a whole new value, the latter only if it has none.
	UseOverwrite = useBlind | UseUpdate
	UseCreate    = useBlind | UseInsert
	// UseRemove deletes the key, whatever it holds.
	UseRemove = useBlind | UseDelete
	// UseTake shows what it deletes.
	UseTake = UseRead | UseDelete

	useChange = UseUpdate | UseInsert | UseDelete
)

func (u KeyUse) rights() (rights acl.Access) {
	if u&UseRead != 0 {
		rights |= acl.Read
	}
	if u&useChange != 0 {
		rights |= acl.Write
	}
	return rights
}

// Flags returns Redis's key flags.
func (u KeyUse) Flags() []string {
	flags := []string{"RW"}
	switch {
	case u&useChange == 0:
		flags[0] = "RO"
	case u == UseRemove:
		flags[0] = "RM"
	case u&useBlind != 0:
		flags[0] = "OW"
	}
	for _, flag := range []struct {
		use  KeyUse
		name string
	}{{UseRead, "access"}, {UseUpdate, "update"}, {UseInsert, "insert"}, {UseDelete, "delete"}, {useVaries, "variable_flags"}} {
		if u&flag.use != 0 {
			flags = append(flags, flag.name)
		}
	}
	return flags
}

// Access returns what a request does to its first key, and to its other keys. With nil for
// the request it returns the most that any does.
type Access func(args []string) (first, others KeyUse)

// The usual kinds of Access.
var (
	// MetadataOnly shows no contents, as EXISTS does. Any pattern that matches the key allows it.
	MetadataOnly = Always(0)
	// ReadOnly changes no contents.
	ReadOnly = Always(UseRead)
	// ReadWrite both changes and shows contents.
	ReadWrite = Always(UseRead | UseUpdate)
	// Pops shows what it deletes.
	Pops = Always(UseTake)

	// WriteOnly changes contents without showing them. So do the five that follow, in narrower ways.
	WriteOnly  = Always(UseUpdate)
	Inserts    = Always(UseInsert)
	Deletes    = Always(UseDelete)
	Overwrites = Always(UseOverwrite)
	Creates    = Always(UseCreate)
	Removes    = Always(UseRemove)

	// StoreInFirst replaces the first key with what it reads from the others.
	StoreInFirst = FirstAndOthers(UseOverwrite, UseRead)
	// MergeIntoFirst is StoreInFirst for a command that reads its first key too.
	MergeIntoFirst = FirstAndOthers(UseRead|UseInsert, UseRead)
	// CopyFromFirst replaces another key with what it reads from the first.
	CopyFromFirst = FirstAndOthers(UseRead, UseOverwrite)
	// MoveFromFirst adds to another key what it takes from the first.
	MoveFromFirst = FirstAndOthers(UseTake, UseInsert)
)

// Always is the Access of a command that uses all its keys alike.
func Always(use KeyUse) Access { return FirstAndOthers(use, use) }

// FirstAndOthers is the Access of a command that uses its first key in another way than the rest.
func FirstAndOthers(first, others KeyUse) Access {
	return func([]string) (_, _ KeyUse) { return first, others }
}

// ByOptions is the Access of a command whose options say how it uses its keys.
func ByOptions(most KeyUse, useOf func(args []string) KeyUse) Access {
	return func(args []string) (_, _ KeyUse) {
		use := most | useVaries
		if args != nil {
			use = useOf(args)
		}
		return use, use
	}
}

// KeyUses calls the row's Access, or the usual one.
func (s *Spec) KeyUses(args []string) (first, others KeyUse) {
	switch {
	case s.Access != nil:
		return s.Access(args)
	case s.Has(Write):
		return ReadWrite(args)
	}
	return ReadOnly(args)
}
