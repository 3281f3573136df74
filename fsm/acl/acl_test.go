package acl_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

func encode(users *acl.Users) []byte {
	e := wire.NewEncoder(0)
	users.Encode(e)
	return e.Encoded()
}

// checkSet applies rules, and checks that the old users are untouched and that
// the new ones come out of a snapshot with the same rules and the same rights.
func checkSet(t rapid.TB, before *acl.Users, name string, args []string) *acl.Users {
	rules, err := acl.Prepare(args, nil)
	if err != nil {
		return before
	}
	old := encode(before)
	after, err := before.Set(name, rules)
	if !reflect.DeepEqual(encode(before), old) {
		t.Fatalf("%q changed the users that it was applied to", args)
	}
	if err != nil {
		return before
	}
	d := wire.NewDecoder(encode(after))
	restored := acl.Decode(d)
	if err := d.Close(); err != nil || !reflect.DeepEqual(encode(restored), encode(after)) {
		t.Fatalf("%q makes %q, which is not restored: %v", args, after.Named(name).Rules(), err)
	}
	for _, key := range []string{"", "a", "a)", "b"} {
		for _, request := range []*acl.Request{
			{Command: "get", FirstArg: key, Categories: []string{"read"}, Keys: []acl.Key{{Name: key, Access: acl.Read}}},
			{Command: "client|id", Keys: []acl.Key{{Name: key, Access: acl.Write}}, Channels: []string{key}},
		} {
			user := after.Named(name)
			if got, want := restored.Caller(user.ID).Judge(request), user.Judge(request); !reflect.DeepEqual(got, want) {
				t.Fatalf("%q is judged %v, and %v once restored", user.Rules(), want, got)
			}
		}
	}
	return after
}

const someRules = `on off nopass resetpass reset >x <x >y clearselectors allkeys resetkeys allchannels resetchannels
	~* %R~* %W~* %RW~* ~a %R~a %W~a ~a) ~ &* &a & +@all -@all +@read -@read +get -get +get|a +client -client +client|id -client|id
	(+get (~a (&* +get) ~b) ) ()`

func TestUsersAreRestoredExactly(t *testing.T) {
	rules := rapid.SliceOfN(rapid.SampledFrom(strings.Fields(someRules)), 0, 5)
	rapid.Check(t, func(t *rapid.T) {
		users := acl.NewUsers()
		for range 20 {
			users = checkSet(t, users, rapid.SampledFrom([]string{"default", "a", "z"}).Draw(t, "name"), rules.Draw(t, "rules"))
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add(strings.Join(strings.Fields(someRules), ","))
	f.Add("(+get ~a\t&b),+@all")
	f.Fuzz(func(t *testing.T, rules string) { checkSet(t, acl.NewUsers(), "u", strings.Split(rules, ",")) })
}

func TestAUserHasABoundedNumberOfRules(t *testing.T) {
	var rules []string
	for i := range limits.UserRules {
		rules = append(rules, fmt.Sprint("~", i))
	}
	full, err := acl.NewUsers().Set("u", rules)
	if err != nil {
		t.Fatal(err)
	}
	for _, more := range []string{"~more", "+get", "()", "#" + string(acl.HashOf("x"))} {
		if _, err := full.Set("u", []string{more}); err == nil || !strings.Contains(err.Error(), "the limit is") {
			t.Errorf("%s gave %v", more, err)
		}
	}
}
