// Package acl is the users and their rights, in the terms of Redis's ACL. It
// knows commands and categories by name only, and nothing of connections.
//
// Every value here is immutable once it is returned, so a node may keep one and
// read it with no lock while the state machine goes on.
package acl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// DefaultName is the user that always exists.
const DefaultName = "default"

// ID says who sent a command. No two users ever have the same, so the clients of
// a deleted user gain nothing from a new one of that name.
type ID string

const (
	// Default is the ID of the default user.
	Default ID = ""
	// Anonymous stands for the default user only while that user needs no password. It is for a client
	// that has not logged in, on a node that may not have applied the latest change to the users.
	Anonymous ID = "?"
)

// Users is all the users at one point of the log.
type Users struct {
	byName, byID []*User
	// created counts the users that there have been, but for the default one.
	created uint64
}

// NewUsers returns the users of a new cluster: a default one that may do anything.
func NewUsers() *Users {
	user, _ := blankUser(DefaultName, Default).with([]string{"on", "nopass", "~*", "&*", "+@all"})
	return &Users{byName: []*User{user}, byID: []*User{user}}
}

// All returns the users in order of name.
func (us *Users) All() []*User { return us.byName }

// Default returns the default user.
func (us *Users) Default() *User { return us.byID[0] }

// Named returns a user, or nil.
func (us *Users) Named(name string) *User {
	if i, found := slices.BinarySearchFunc(us.byName, name, compareName); found {
		return us.byName[i]
	}
	return nil
}

// Caller returns the user behind an ID, or nil if there is none any more.
func (us *Users) Caller(id ID) *User {
	if id == Default || (id == Anonymous && us.Default().IsOpen()) {
		return us.Default()
	}
	if i, found := slices.BinarySearchFunc(us.byID, id, compareID); found {
		return us.byID[i]
	}
	return nil
}

func compareName(u *User, name string) int { return cmp.Compare(u.Name, name) }

func compareID(u *User, id ID) int { return cmp.Compare(u.ID, id) }

// Set returns the users with rules applied to one, which is created if need be.
func (us *Users) Set(name string, rules []string) (*Users, error) {
	next, user := *us, us.Named(name)
	switch {
	case user != nil:
	case strings.ContainsAny(name, separators):
		return nil, Error("Usernames can't contain spaces or null characters")
	case len(name) > limits.RuleBytes:
		return nil, Error(fmt.Sprintf("a user's name must be at most %d bytes long", limits.RuleBytes))
	case len(us.byName) >= limits.Users:
		return nil, Error(fmt.Sprintf("the limit is %d users", limits.Users))
	default:
		next.created++
		user = blankUser(name, ID(strconv.FormatUint(next.created, 10)))
	}
	user, err := user.with(rules)
	if err != nil {
		return nil, err
	}
	next.byName, next.byID = put(us.byName, user, user.Name, compareName), put(us.byID, user, user.ID, compareID)
	return &next, nil
}

// put returns a copy of a sorted list, with a user added or replaced.
func put[K ~string](list []*User, user *User, key K, compare func(*User, K) int) []*User {
	i, found := slices.BinarySearchFunc(list, key, compare)
	rest := list[i:]
	if found {
		rest = rest[1:]
	}
	return slices.Concat(list[:i], []*User{user}, rest)
}

// Without returns the users less some. Names that nobody has are passed over.
func (us *Users) Without(names []string) (*Users, error) {
	gone := map[*User]bool{}
	for _, name := range names {
		gone[us.Named(name)] = true
	}
	if gone[us.Default()] {
		return nil, Error("The 'default' user cannot be removed")
	}
	rest := func(list []*User) []*User {
		return slices.DeleteFunc(slices.Clone(list), func(u *User) bool { return gone[u] })
	}
	return &Users{byName: rest(us.byName), byID: rest(us.byID), created: us.created}, nil
}

// Encode writes the count of users created, and then each user in order of name:
// its name, its ID, and the rules that make it.
func (us *Users) Encode(e *wire.Encoder) {
	e.Uint(us.created)
	e.Count(len(us.byName))
	for _, user := range us.byName {
		e.Text(user.Name)
		e.Text(string(user.ID))
		rules := user.Rules()
		e.Count(len(rules))
		for _, rule := range rules {
			e.Text(rule)
		}
	}
}

// Decode reads what Encode wrote.
func Decode(d *wire.Decoder) *Users {
	us := &Users{created: d.Uint()}
	for range d.Items() {
		blank := blankUser(string(d.Bytes()), ID(d.Bytes()))
		var rules []string
		for range d.Items() {
			rules = append(rules, string(d.Bytes()))
		}
		user, err := blank.with(rules)
		if err != nil {
			d.Failf("user %q: %v", blank.Name, err)
			break
		}
		us.byName = append(us.byName, user)
	}
	us.byID = slices.SortedFunc(slices.Values(us.byName), func(a, b *User) int { return compareID(a, b.ID) })
	if len(us.byID) == 0 || us.Default().ID != Default {
		d.Failf("there is no default user")
	}
	return us
}
