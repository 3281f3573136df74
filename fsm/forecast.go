package fsm

import (
	"iter"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Outlook is all that renewals and reports depend on, frozen between two entries.
type Outlook struct {
	Progress Progress
	Figures  Figures
	members  []Member
	level    level.Level
	users    *acl.Users
	grants   lock.Grants
}

// Outlook is cheap enough to take after every entry. It counts as a write.
func (m *Machine) Outlook() *Outlook {
	return &Outlook{m.progress, m.Figures(), slices.Clone(m.members), m.state.Level, m.state.Users, m.state.Locks.Grants()}
}

// WithGrantsOf returns a copy that has a machine's grants as they are in the midst of the next entry.
// Their owners may be told of them before the entry ends. A Forecast is shown the whole entry, and so
// doubts whichever of them the rest of it may end.
func (o *Outlook) WithGrantsOf(m *Machine) *Outlook {
	next := *o
	next.grants = m.state.Locks.Grants()
	return &next
}

// Forecast answers renewals that are committed behind entries which have not been applied.
//
// It is shown each entry after an Outlook, and runs only the renewals, on a machine of its own.
// Other commands cannot change what a renewal does, unless they end its grant or change the users.
// Their rows say which can, and the forecast is then no longer sure of the grants that they name.
//
// A script can end any grant, and its text does not show which. So it shows nothing of that until
// it has had a Fence logged. A renewal behind the fence is in doubt. One ahead of the fence was
// sent before anybody could learn what the script did, so it counts as having come before the script.
type Forecast struct {
	outlook *Outlook
	machine *Machine

	// doubted has the grants that may have ended, and cancelled the calls whose grants may have.
	doubted   map[lock.GrantID]bool
	cancelled map[ticket.ID]bool
	doubtsAll bool
	// changesUsers means that an entry may have changed the users.
	changesUsers bool
}

// NewForecast returns a Forecast that has been shown nothing.
func NewForecast(o *Outlook) *Forecast {
	m := &Machine{progress: o.Progress, members: slices.Clone(o.members), state: state.New(0, 0, o.level, NoObserver{}), observer: NoObserver{}}
	m.state.Users = o.users
	return &Forecast{outlook: o, machine: m, doubted: map[lock.GrantID]bool{}, cancelled: map[ticket.ID]bool{}}
}

// IsFrom reports whether the forecast began at an Outlook.
func (f *Forecast) IsFrom(o *Outlook) bool { return f.outlook == o }

// Progress is how far a machine gets with the entries that have been shown.
func (f *Forecast) Progress() Progress { return f.machine.progress }

// KeepsUsers reports whether the users will be those of the Outlook, after those entries.
func (f *Forecast) KeepsUsers() bool { return !f.changesUsers }

// Claim returns the requests of a batch of renewals, if the node is waiting for it. Those that
// isSure refuses must be left out, and their commands given no reply.
type Claim func(id BatchID, isSure func(*Request) bool) iter.Seq[*Request]

// Show takes the next entry, which is the zero Entry if it is Raft's own. If it is a batch of renewals,
// it answers the requests that claim returns. claim may be nil.
func (f *Forecast) Show(index Index, term Term, entry Entry, claim Claim) {
	var own iter.Seq[*Request]
	switch body := entry.Body.(type) {
	case Fence:
		f.noteFence(body)
	case *Batch:
		if !f.machine.Admits(term, entry) {
			break
		}
		if body.ID.OfRenewals {
			own = f.prepare(body, max(entry.Stamp.Time, f.machine.progress.Time), claim)
			break
		}
		for _, c := range body.Commands {
			if c.Cancel {
				f.cancelled[ticket.ID{Incarnation: body.ID.Incarnation, Serial: c.Ticket}] = true
			} else {
				f.note(c.Args)
			}
		}
		entry.Body = &Batch{ID: body.ID}
	}
	f.machine.Apply(index, term, entry, own)
}

func (f *Forecast) prepare(renewals *Batch, now logical.Time, claim Claim) iter.Seq[*Request] {
	for _, c := range renewals.Commands {
		f.grantOf(c)
	}
	if claim == nil {
		return nil
	}
	return claim(renewals.ID, func(r *Request) bool {
		return !slices.ContainsFunc(r.Steps, func(s Step) bool { return !f.isSure(s.Command, now) })
	})
}

// grantOf returns the grant that a renewal is for, or nil.
func (f *Forecast) grantOf(renewal Command) *lock.Claim {
	const name, owner = 1, 2
	if len(renewal.Args) <= owner {
		return nil
	}
	grant := f.machine.state.Locks.Adopt(f.outlook.grants, renewal.Args[name], renewal.Args[owner])
	if grant != nil && f.cancelled[grant.Caller()] { // noted now, as a renewal clears the caller
		f.doubt(grant.Name, grant.Owner)
	}
	return grant
}

// isSure is never so of a refusal, since an entry that has not been applied may make a new grant.
func (f *Forecast) isSure(renewal Command, now logical.Time) bool {
	grant := f.grantOf(renewal)
	if grant == nil || f.doubtsAll || f.changesUsers {
		return false
	}
	return grant.Deadline >= now && !f.doubted[lock.GrantID{Name: grant.Name, Owner: grant.Owner}] && !f.doubted[lock.GrantID{Name: grant.Name}]
}

// note takes a command that is not run, and those that it has within it.
func (f *Forecast) note(args []string) {
	table := TableAt(f.machine.Level())
	switch spec, err := table.LookupLogged(args); {
	case err != "":
	case spec.Has(command.Releases):
		f.doubt(args[1], args[2])
	case spec.Has(command.Breaks):
		f.doubt(args[1], "")
	case spec.Has(command.TakesLocks):
		f.doubtsAll = true
	case spec.Has(command.ChangesUsers):
		f.changesUsers = true
	case spec.GuardedAt > 0:
		if guarded, args := table.Guarded(spec, args); guarded != nil {
			f.note(args)
		}
	case spec.Has(command.RunsTransaction):
		for part := range connection.Parts(args) {
			f.note(part)
		}
	}
}

func (f *Forecast) noteFence(fence Fence) {
	if fence.Index <= f.outlook.Progress.Index { // the Outlook has what the script did
		return
	}
	f.doubtsAll = f.doubtsAll || len(fence.Grants) == 0
	for _, grant := range fence.Grants {
		f.doubt(grant.Name, grant.Owner)
	}
}

func (f *Forecast) doubt(name, owner string) {
	if max(len(name), len(owner)) <= limits.LockTextBytes {
		f.doubted[lock.GrantID{Name: strings.Clone(name), Owner: strings.Clone(owner)}] = true
	}
}
