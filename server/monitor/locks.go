package monitor

import (
	"fmt"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/display"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	// shownClaims is how many of a lock's holders, and of its waiters, a list of locks has.
	// A lock that is shown alone has shownClaimsAlone.
	shownClaims      = 5
	shownClaimsAlone = 200
	// shownOthers is how many of the other locks that a waiter needs are named.
	shownOthers = 5
)

// lockList is the locks that a search has found.
type lockList struct {
	// Held and Waiters count all the locks, as INFO does.
	Held    int          `json:"held"`
	Waiters int          `json:"waiters"`
	Shown   []lockStatus `json:"shown"`
	// IsExact means that the search was for one whole name, HasMore that it found more than
	// are shown, and IsCutShort that it did not go through all names.
	IsExact    bool `json:"isExact"`
	HasMore    bool `json:"hasMore"`
	IsCutShort bool `json:"isCutShort"`
}

// lockName is a name as `latchkey locks` prints it, and the search that finds only that lock.
type lockName struct {
	Text   string `json:"text"`
	Search string `json:"search"`
}

func nameOf(name string) lockName { return lockName{display.Text(name), strconv.Quote(name)} }

type lockStatus struct {
	Name    lockName `json:"name"`
	Holders []claim  `json:"holders"`
	Waiters []claim  `json:"waiters"`
	// HolderCount and WaiterCount include those that are not shown.
	HolderCount int `json:"holderCount"`
	WaiterCount int `json:"waiterCount"`
}

type claim struct {
	Owner      string `json:"owner"`
	Note       string `json:"note"`
	Mode       string `json:"mode"`
	Token      int64  `json:"token,string"`
	AgeMillis  int64  `json:"ageMillis"`
	LeftMillis int64  `json:"leftMillis"`
	// OtherCount is how many other locks a waiter needs at once. Others names some of those that the user may see.
	OtherCount int        `json:"otherCount"`
	Others     []lockName `json:"others"`
}

func (m *monitor) lookAtLocks(look func(*lock.Table, logical.Time)) {
	m.Node.Inspect(func(machine *fsm.Machine, now logical.Time) { look(machine.State().Locks, now) })
}

func (m *monitor) maySee(user *acl.User, name string) bool {
	return m.Server.Permits(user, "lock.info", name)
}

func (m *monitor) locks(user *acl.User, q query) *lockList {
	maySee := func(name string) bool { return m.maySee(user, name) }
	s := search{query: q, look: m.lookAtLocks, maySee: maySee, readable: readablePrefixes(user)}
	s.run()
	names, most := s.found[:min(len(s.found), shownLocks)], shownClaims
	if q.isExact {
		most = shownClaimsAlone
	}

	list := &lockList{Shown: []lockStatus{}, IsExact: q.isExact, HasMore: s.hasEnough(), IsCutShort: s.isCutShort}
	overviews := make([]lock.Overview, len(names))
	var now logical.Time
	m.lookAtLocks(func(table *lock.Table, at logical.Time) {
		list.Held, list.Waiters, now = table.Held(), table.Waiters(), at
		for i, name := range names {
			overviews[i] = table.Overview(name, most)
		}
	})
	for i, o := range overviews {
		if o.HolderCount+o.WaiterCount > 0 { // else it has been freed since the search
			list.Shown = append(list.Shown, lockStatus{
				Name: nameOf(names[i]), HolderCount: o.HolderCount, WaiterCount: o.WaiterCount,
				Holders: describeClaims(o.Holders, now, maySee), Waiters: describeClaims(o.Waiters, now, maySee),
			})
		}
	}
	return list
}

func describeClaims(claims []*lock.Claim, now logical.Time, maySee func(name string) bool) []claim {
	described := []claim{}
	for _, c := range claims {
		shown := claim{
			Owner: display.Text(c.Owner), Note: display.Text(c.Note), Mode: describeMode(c.Mode), Token: int64(c.Token),
			AgeMillis: int64(max(now-c.Since, 0)), LeftMillis: int64(max(c.Deadline-now, 0)), Others: []lockName{},
		}
		for _, name := range c.Awaited() {
			if name == c.Name {
				continue
			}
			shown.OtherCount++
			if len(shown.Others) < shownOthers && maySee(name) {
				shown.Others = append(shown.Others, nameOf(name))
			}
		}
		described = append(described, shown)
	}
	return described
}

func describeMode(mode lock.Mode) string {
	if mode.IsSemaphore() {
		return fmt.Sprintf("%s(%d)", mode, int64(mode))
	}
	return mode.String()
}
