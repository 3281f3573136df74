package auth

import (
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/server/local"
)

// fixture is a login on a replica that learns of changes only when it catches up.
type fixture struct {
	*Login
	latest   *fsmtest.Cluster
	catchUps int
	logged   []string
}

func newFixture(t *testing.T, filePassword string) *fixture {
	rows := append(Rows(), local.Row[*Login]{Spec: command.Spec{Name: "operate", Arity: 1}, Traits: local.Operation})
	table, _ := local.NewTable(rows)
	f := &fixture{latest: fsmtest.New(t, fsm.NoObserver{})}
	f.Login = NewLogin(NewUsers(filePassword), table, nil, local.Reply{}, f)
	return f
}

func (f *fixture) CatchUp() error {
	f.catchUps++
	f.users.Follow(f.latest.Machine().State().Users)
	f.Settle(nil)
	return nil
}

func (f *fixture) CatchUpUsers() error          { return f.CatchUp() }
func (f *fixture) CatchUpToLogIn() error        { return f.CatchUp() }
func (f *fixture) LogDenial(denial *acl.Denial) { f.logged = append(f.logged, denial.Object) }

func (f *fixture) setUser(rules string) { f.latest.Do(strings.Fields("acl setuser " + rules)...) }

func (f *fixture) expect(t *testing.T, request, code string, catchUps int) {
	t.Helper()
	args := strings.Fields(request)
	cmd, _ := f.table.Find(args)
	f.catchUps = 0
	got, _, _ := strings.Cut(string(f.Authorize(cmd, args)), " ")
	if got != code || f.catchUps != catchUps {
		t.Errorf("%s gets %q after %d read indexes, want %q after %d", request, got, f.catchUps, code, catchUps)
	}
}

func TestAnUnconfirmedLoginWaitsOnlyForWhatNothingElseJudges(t *testing.T) {
	f := newFixture(t, "")
	f.setUser("default resetpass")
	f.expect(t, "ping", "", 0)
	f.expect(t, "acl whoami", "", 0)
	f.expect(t, "get k", "", 0)
	if f.Caller() != acl.Anonymous {
		t.Errorf("the state machine is told of %q", f.Caller())
	}
	f.expect(t, "acl log", "NOAUTH", 1)
}

func TestALoginByTheFilesPasswordIsConfirmedBeforeItReads(t *testing.T) {
	f := newFixture(t, "secret")
	f.expect(t, "get k", "NOAUTH", 0)
	if err := f.LogIn("default", "secret"); err != "" || f.catchUps != 0 {
		t.Fatalf("got %q after %d read indexes", err, f.catchUps)
	}
	f.expect(t, "get k", "", 1)
	f.expect(t, "get k", "", 0)
	if f.users.CheckRules([]string{"acl", "setuser", "default", "NOPASS"}) == "" {
		t.Error("the password could be removed")
	}
}

func TestRightsAreJudgedByTheLatestUsers(t *testing.T) {
	f := newFixture(t, "")
	f.setUser("worker on nopass +@all ~old")
	if err := f.LogIn("worker", "any"); err != "" {
		t.Fatal(err)
	}
	f.setUser("worker ~new")
	f.expect(t, "get new", "", 1)
	f.expect(t, "get other", "NOPERM", 1)
	f.expect(t, "operate", "", 1)
	f.setUser("worker -@all")
	f.expect(t, "operate", "NOPERM", 2)
	if want := []string{"other", "operate"}; !slices.Equal(f.logged, want) {
		t.Errorf("%q are logged, want %q", f.logged, want)
	}
}
