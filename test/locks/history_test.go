package locks

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
)

type historyRecord struct {
	Time                                    time.Time
	Name, Event, Owner, User, Address, Note string
	Token                                   int64
	Held                                    *int64 `json:"held_ms"`
}

func history(t *testing.T, flags string) (records []historyRecord) {
	t.Helper()
	start(t, `latchkey history "$LOCK" --json 2>/dev/null `+flags).printsJSON(0, &records)
	return records
}

func TestHistoryTellsWhoHeldALockAndHowThatEnded(t *testing.T) {
	t.Parallel()
	const note = "two\nlines\x1b[2J <b>"
	c, name := dial(t, shared.Addr), t.Name()
	shared.Do("ACL", "SETUSER", "operator", "on", ">secret", "~*", "+@all")
	released := lock(t, c, name, client.Owner("ann"), client.Note(note))
	unlock(t, released)
	shared.Do("LOCK.ACQUIRE", name, "bob", "20")
	lock(t, c, name, client.Owner("cat"))
	launch(t, shell(t, `latchkey break "$LOCK"`, "redis://operator:secret@"+shared.Addr)).ends(0, "Ended")
	lock(t, c, name+" too")

	table, _ := start(t, `TZ=UTC latchkey history "$LOCK"`).end()
	const when, address = `\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z`, `127\.0\.0\.1:\d+`
	pattern := fmt.Sprintf(`^TIME +LOCK +EVENT +HELD +TOKEN +OWNER +USER +ADDRESS +NOTE
%[1]s +broken +\S+s +\d+ +cat +operator +%[2]s +-
%[1]s +granted +- +\d+ +cat +default +%[2]s +-
%[1]s +expired +\S+s +\d+ +bob +- +- +-
%[1]s +granted +- +\d+ +bob +default +%[2]s +-
%[1]s +released +\S+s +%[3]d +ann +default +%[2]s +"two\\nlines\\x1b\[2J <b>"
%[1]s +granted +- +%[3]d +ann +default +%[2]s +"two\\nlines\\x1b\[2J <b>"
$`, when+" +"+name, address, released.Token())
	if !regexp.MustCompile(pattern).MatchString(table) {
		t.Errorf("the table is\n%s", table)
	}

	records := history(t, "")
	want(t, len(records), "6")
	expiry, grant, first := records[2], records[3], records[5]
	want(t, []any{first.Name, first.Event, first.Token, first.Owner, first.User, first.Note, first.Held},
		fmt.Sprint([]any{name, "granted", released.Token(), "ann", "default", note, nil}))
	if held := expiry.Time.Sub(grant.Time).Milliseconds(); expiry.Held == nil || *expiry.Held != held || held < 20 {
		t.Errorf("a lease of 20 ms began with %+v and ended with %+v", grant, expiry)
	}
	start(t, `latchkey history nothing --json`).ends(0, "[]")
}

func TestHistorySinceAndCount(t *testing.T) {
	t.Parallel()
	shared.Do("LOCK.ACQUIRE", t.Name(), "ann", "20")
	lock(t, dial(t, shared.Addr), t.Name())
	expiry := history(t, "")[1].Time
	tokyo := expiry.In(time.FixedZone("", 9*60*60))
	for flags, events := range map[string]string{
		"--count 2":          "2",
		"--since 1h":         "3",
		"--since 1000000h":   "3",
		"--since 2001-02-03": "3",
		"--since " + tokyo.Format(time.RFC3339Nano):                     "2",
		"--since '" + expiry.Local().Format(time.DateTime+".000") + "'": "2",
		"--since " + expiry.Add(time.Hour).Format(time.RFC3339):         "0",
	} {
		if got := fmt.Sprint(len(history(t, flags))); got != events {
			t.Errorf("%s gave %s events, want %s", flags, got, events)
		}
	}
	start(t, `latchkey history "$LOCK" --count 2 >/dev/null`).ends(0, "there are earlier events")
	start(t, `latchkey history "$LOCK" --count 3 >/dev/null`).ends(0)

	for flags, text := range map[string]string{
		"--count 0":          "from 1 to",
		"--since yesterday":  "expected a duration such as",
		"--since=-1h":        "expected a duration such as",
		"--since 2026-13-01": "or a time such as",
	} {
		start(t, "latchkey history "+flags).ends(64, text)
	}
}
