package monitor

import (
	"iter"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/display"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const shownEvents = 20

// history is the latest grants and endings of the locks that a search matches, newest first.
type history struct {
	// Problem says why the user is shown none, whatever there are.
	Problem string  `json:"problem"`
	Events  []event `json:"events"`
	HasMore bool    `json:"hasMore"`
}

type event struct {
	UnixMillis int64    `json:"unixMillis"`
	Kind       string   `json:"kind"`
	Name       lockName `json:"name"`
	Token      int64    `json:"token,string"`
	Owner      string   `json:"owner"`
	Note       string   `json:"note"`
	User       string   `json:"user"`
	Address    string   `json:"address"`
}

// history holds up writes only while it takes its view of the records, and not while it reads them.
func (m *monitor) history(user *acl.User, q query) *history {
	h := &history{Events: []event{}}
	if !m.Server.Permits(user, "lock.history") {
		h.Problem = "this needs a user who may run LOCK.HISTORY"
		return h
	}
	var records iter.Seq[lock.Record]
	var clock logical.Instant
	m.Node.Inspect(func(machine *fsm.Machine, _ logical.Time) {
		records, clock.Offset = machine.State().LockHistory(), machine.Progress().Clock.Offset
		if machine.State().Settings.LockHistoryLen == 0 {
			h.Problem = "the cluster keeps none at level 1, or while lock-history-length is 0"
		}
	})
	for r := range records {
		if !q.matches(r.Name) || !m.maySee(user, r.Name) {
			continue
		}
		if len(h.Events) == shownEvents {
			h.HasMore = true
			break
		}
		h.Events = append(h.Events, event{
			UnixMillis: int64(clock.Unix(r.Time)), Kind: r.Kind.String(), Name: nameOf(r.Name), Token: int64(r.Token),
			Owner: display.Text(r.Owner), Note: display.Text(r.Note), User: display.Text(r.User), Address: display.Text(r.Address),
		})
	}
	return h
}
