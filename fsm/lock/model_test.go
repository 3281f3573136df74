package lock_test

// The model is the lock service as its documentation states it: one list of
// grants, one queue, and a search through them for every question.

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ask is one acquire.
type ask struct {
	names             []string
	owner, hold, note string
	mode              string // "", "SHARED" or "LIMIT n"
	ttl, wait         int64
	node, call        int
}

type modelGrant struct {
	name, owner, note, mode string
	token, start, end       int64
	holds                   []string
	creator                 int // the call, until the owner touches the grant
}

type modelWaiter struct {
	ask
	start, end int64
}

type model struct {
	now    int64
	grants []*modelGrant
	queue  []*modelWaiter
	// tokenFor names a new grant. Which of two unrelated grants of one instant
	// comes first is not specified, so the test lends the model its tokens.
	tokenFor func(owner, name string) int64
	effects  []string
	// keys has each key that exists, with the grant that it is attached to or nil.
	keys map[string]*modelGrant
	// history has the events since it was last compared.
	history []string
}

const (
	replyNil     = "(nil)"
	replyError   = "(error) ERR"
	replyFenced  = "(error) FENCED"
	replyBlocked = "(blocked)"
)

func integer[N int | int64](n N) string { return fmt.Sprintf("(integer) %d", n) }

func (m *model) holders(name string) (found []*modelGrant) {
	for _, g := range m.grants {
		if g.name == name {
			found = append(found, g)
		}
	}
	return found
}

func (m *model) waiters(name string) (found []*modelWaiter) {
	for _, w := range m.queue {
		if slices.Contains(w.names, name) {
			found = append(found, w)
		}
	}
	return found
}

func (m *model) holder(name, owner string) *modelGrant {
	for _, g := range m.holders(name) {
		if g.owner == owner {
			return g
		}
	}
	return nil
}

func (m *model) waiter(name, owner string) *modelWaiter {
	for _, w := range m.waiters(name) {
		if w.owner == owner {
			return w
		}
	}
	return nil
}

func (m *model) modes(name string) (modes []string) {
	for _, g := range m.holders(name) {
		modes = append(modes, g.mode)
	}
	for _, w := range m.waiters(name) {
		modes = append(modes, w.mode)
	}
	return modes
}

func limitOf(mode string) (limit int) {
	_, _ = fmt.Sscanf(mode, "LIMIT %d", &limit)
	return limit
}

// fits reports whether every name has room, and no waiter other than me first.
func (m *model) fits(a ask, me *modelWaiter) bool {
	for _, name := range a.names {
		if waiters := m.waiters(name); len(waiters) > 0 && waiters[0] != me {
			return false
		}
		holders := m.holders(name)
		for _, g := range holders {
			if a.mode == "" || g.mode != a.mode || len(holders) == limitOf(a.mode) {
				return false
			}
		}
	}
	return true
}

func (m *model) grant(a ask) int64 {
	token := m.tokenFor(a.owner, a.names[0])
	for _, name := range a.names {
		g := &modelGrant{name, a.owner, a.note, a.mode, token, m.now, m.now + a.ttl, []string{a.hold}, a.call}
		m.grants = append(m.grants, g)
		m.publish("granted", g)
	}
	return token
}

func (m *model) publish(event string, g *modelGrant) {
	m.effects = append(m.effects, fmt.Sprintf("__lock__:%s %s %d %s", g.name, event, g.token, g.owner))
	m.history = append(m.history, fmt.Sprintf("%d %s %s %d %s %s", m.now, event, g.name, g.token, g.owner, g.note))
}

func (m *model) end(g *modelGrant, event string) {
	m.grants = slices.DeleteFunc(m.grants, func(other *modelGrant) bool { return other == g })
	maps.DeleteFunc(m.keys, func(_ string, owner *modelGrant) bool { return owner == g })
	m.publish(event, g)
}

func (m *model) wake(w *modelWaiter, token int64) {
	m.effects = append(m.effects, fmt.Sprintf("call %d gets %d", w.call, token))
}

func (m *model) leave(w *modelWaiter, token int64) {
	m.queue = slices.DeleteFunc(m.queue, func(other *modelWaiter) bool { return other == w })
	m.wake(w, token)
}

// settle ends what is over, and then grants what can be granted.
func (m *model) settle() {
	for _, g := range slices.Clone(m.grants) {
		if m.now > g.end {
			m.end(g, "expired")
		}
	}
	for _, w := range slices.Clone(m.queue) {
		if m.now > w.end {
			m.leave(w, 0)
		}
	}
	for _, w := range slices.Clone(m.queue) {
		if m.fits(w.ask, w) {
			m.leave(w, m.grant(w.ask))
		}
	}
}

func (m *model) acquire(a ask) string {
	var held []*modelGrant
	var waiting *modelWaiter
	for _, name := range a.names {
		for _, mode := range m.modes(name) {
			if mode != a.mode && limitOf(mode)+limitOf(a.mode) > 0 {
				return replyError
			}
		}
		if g := m.holder(name, a.owner); g != nil {
			held = append(held, g)
		}
		if w := m.waiter(name, a.owner); w != nil {
			if !slices.Equal(w.names, a.names) || w.mode != a.mode {
				return replyError
			}
			waiting = w
		}
	}
	switch {
	case len(held) > 0:
		return m.repeat(a, held)
	case waiting != nil && a.wait == 0:
		m.leave(waiting, 0)
		return replyNil
	case waiting != nil:
		m.wake(waiting, 0)
		if a.note == "" {
			a.note = waiting.note
		}
		waiting.ask, waiting.end = a, m.now+a.wait
		return replyBlocked
	case m.fits(a, nil):
		return integer(m.grant(a))
	case a.wait == 0:
		return replyNil
	}
	m.queue = append(m.queue, &modelWaiter{a, m.now, m.now + a.wait})
	return replyBlocked
}

func (m *model) repeat(a ask, held []*modelGrant) string {
	for _, g := range held {
		if len(held) < len(a.names) || g.token != held[0].token || g.mode != a.mode {
			return replyError
		}
	}
	for _, g := range held {
		m.renew(g.name, g.owner, a.ttl)
		if !slices.Contains(g.holds, a.hold) {
			g.holds = append(g.holds, a.hold)
		}
		if a.note != "" {
			g.note = a.note
		}
	}
	return integer(held[0].token)
}

func (m *model) renew(name, owner string, ttl int64) string {
	g := m.holder(name, owner)
	if g == nil {
		return replyNil
	}
	g.end, g.creator = max(g.end, m.now+ttl), 0
	return integer(g.token)
}

// release and breakLock take a token of -1 for none.
func (m *model) release(name, owner, hold string, token int64) string {
	if w := m.waiter(name, owner); w != nil && w.hold == hold && token == -1 {
		m.leave(w, 0)
		return integer(1)
	}
	g := m.holder(name, owner)
	if g == nil || !slices.Contains(g.holds, hold) || (token != -1 && token != g.token) {
		return integer(0)
	}
	g.holds, g.creator = slices.DeleteFunc(g.holds, func(h string) bool { return h == hold }), 0
	if len(g.holds) == 0 {
		m.end(g, "released")
	}
	return integer(1)
}

func (m *model) releaseAfter(name, owner, hold string, token, after int64) string {
	g := m.holder(name, owner)
	if g == nil || !slices.Contains(g.holds, hold) || (token != -1 && token != g.token) {
		return integer(0)
	}
	if len(g.holds) == 1 || g.end < m.now+after {
		g.end = m.now + after
	}
	g.creator = 0
	return integer(1)
}

func (m *model) breakLock(name string, token int64) string {
	ended := 0
	for _, g := range m.holders(name) {
		if token == -1 || token == g.token {
			m.end(g, "broken")
			ended++
		}
	}
	return integer(ended)
}

func (m *model) withToken(name string, token int64) *modelGrant {
	for _, g := range m.holders(name) {
		if g.token == token {
			return g
		}
	}
	return nil
}

// use is for a write that gives a token. It returns the grant, or nil.
func (m *model) use(name string, token int64) *modelGrant {
	g := m.withToken(name, token)
	if g != nil {
		g.creator = 0
	}
	return g
}

func (m *model) attach(name string, token int64, keys ...string) string {
	g, attached := m.use(name, token), 0
	if g == nil {
		return replyFenced
	}
	for _, key := range keys {
		if _, exists := m.keys[key]; exists {
			m.keys[key] = g
			attached++
		}
	}
	return integer(attached)
}

// set leaves a key attached, if it is.
func (m *model) set(key string) {
	if _, exists := m.keys[key]; !exists {
		m.keys[key] = nil
	}
}

func (m *model) cancel(a ask) {
	if w := m.waiter(a.names[0], a.owner); w != nil && w.call == a.call {
		m.leave(w, 0)
	}
	untouched := slices.DeleteFunc(slices.Clone(m.grants), func(g *modelGrant) bool { return g.creator != a.call })
	if len(untouched) == len(a.names) {
		for _, g := range untouched {
			m.end(g, "released")
		}
	}
}

func (m *model) dropNode(node int) {
	m.queue = slices.DeleteFunc(m.queue, func(w *modelWaiter) bool { return w.node == node })
}

func modeName(mode string) string {
	if limitOf(mode) > 0 {
		return "semaphore"
	}
	return map[string]string{"": "exclusive", "SHARED": "shared"}[mode]
}

func (m *model) info(name string) string {
	modes := m.modes(name)
	if len(modes) == 0 {
		return replyNil
	}
	limit := replyNil
	if n := limitOf(modes[0]); n > 0 {
		limit = integer(n)
	}
	var holders, waiters []string
	for _, g := range m.holders(name) {
		holders = append(holders, fmt.Sprintf(`["owner", %q, "token", %s, "ttl", %s, "held", %s, "holds", %s, "note", %q]`,
			g.owner, integer(g.token), integer(g.end-m.now), integer(m.now-g.start), integer(len(g.holds)), g.note))
	}
	for _, w := range m.waiters(name) {
		waiters = append(waiters, fmt.Sprintf(`["owner", %q, "mode", %q, "waited", %s, "note", %q]`,
			w.owner, modeName(w.mode), integer(m.now-w.start), w.note))
	}
	return fmt.Sprintf(`["mode", %q, "limit", %s, "holders", [%s], "waiters", [%s]]`,
		modeName(modes[0]), limit, strings.Join(holders, ", "), strings.Join(waiters, ", "))
}
