package client

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Mode is how a lock is held: "exclusive", "shared" or "semaphore".
type Mode string

// Info describes a lock. One that is free has no mode, holders or waiters.
type Info struct {
	Mode Mode
	// Limit is 0 but for a semaphore.
	Limit int
	// Holders are oldest first, and Waiters in the order of the queue.
	Holders []Holder
	Waiters []Waiter
}

// Holder is one grant of a lock.
type Holder struct {
	Owner, Note string
	Token       int64
	// TTL is what is left of the lease, and Held the time since the grant.
	TTL, Held time.Duration
	// Holds counts the owner's entries into the lock.
	Holds int
}

// Waiter is one place in a lock's queue.
type Waiter struct {
	Owner, Note string
	Mode        Mode
	Waited      time.Duration
}

// Info tells who holds a lock and who waits for it.
func (c *Client) Info(ctx context.Context, name string) (Info, error) {
	a, err := c.call(ctx, "LOCK.INFO", name)
	if err != nil {
		return Info{}, err
	}
	lock := fieldsOf(a.Val())
	info := Info{Mode: Mode(lock.text("mode")), Limit: int(lock.number("limit"))}
	for _, f := range listOf(lock["holders"]) {
		info.Holders = append(info.Holders, Holder{
			Owner: f.text("owner"), Note: f.text("note"), Token: f.number("token"),
			TTL: f.millis("ttl"), Held: f.millis("held"), Holds: int(f.number("holds")),
		})
	}
	for _, f := range listOf(lock["waiters"]) {
		info.Waiters = append(info.Waiters, Waiter{
			Owner: f.text("owner"), Note: f.text("note"), Mode: Mode(f.text("mode")), Waited: f.millis("waited"),
		})
	}
	return info, nil
}

// Names returns, sorted, the locks in use that match a glob pattern, such as "*".
// Of shards, it can miss a lock that moves meanwhile.
func (c *Client) Names(ctx context.Context, pattern string) ([]string, error) {
	names, err := gather(ctx, c, func(to route) ([]string, error) { return c.scan(ctx, to, pattern) })
	slices.Sort(names)
	return slices.Compact(names), err
}

func (c *Client) scan(ctx context.Context, to route, pattern string) ([]string, error) {
	const pageSize = 1000
	var names []string
	for cursor := any("0"); ; {
		a, err := c.survey(ctx, to, "LOCK.SCAN", cursor, "MATCH", pattern, "COUNT", pageSize)
		if err != nil {
			return nil, err
		}
		reply, _ := a.Slice()
		if len(reply) != 2 {
			return nil, fmt.Errorf("LOCK.SCAN gave %v: expected a cursor and a page", a.Val())
		}
		page, _ := reply[1].([]any)
		for _, name := range page {
			names = append(names, fmt.Sprint(name))
		}
		if cursor = reply[0]; cursor == "0" {
			return names, nil
		}
	}
}

// Break ends every grant of a lock, and returns how many there were. The next
// waiter is granted at once, while the old holders may still be at work. It can
// give ErrUncertain, since a second try could end that waiter's grant.
func (c *Client) Break(ctx context.Context, name string) (ended int, err error) {
	a, err := c.once(ctx, c.topology.toLock(name), command("LOCK.BREAK", name))
	if err != nil {
		return 0, err
	}
	return a.Int()
}

// BreakToken is Break for one grant only, and is safe to repeat.
func (c *Client) BreakToken(ctx context.Context, name string, token int64) (ended bool, err error) {
	a, err := c.once(ctx, c.topology.toLock(name), command("LOCK.BREAK", name, "TOKEN", token))
	if err != nil {
		return false, err
	}
	return a.Bool()
}

// fields is a map in a reply. A field that is missing or nil reads as zero.
type fields map[string]any

func fieldsOf(reply any) fields {
	f := fields{}
	flat, _ := reply.([]any)
	for i := 0; i+1 < len(flat); i += 2 {
		f[fmt.Sprint(flat[i])] = flat[i+1]
	}
	return f
}

func (f fields) text(name string) string {
	text, _ := f[name].(string)
	return text
}

func (f fields) number(name string) int64 {
	number, _ := f[name].(int64)
	return number
}

func (f fields) millis(name string) time.Duration {
	return time.Duration(f.number(name)) * time.Millisecond
}

func listOf(reply any) (maps []fields) {
	items, _ := reply.([]any)
	for _, item := range items {
		maps = append(maps, fieldsOf(item))
	}
	return maps
}
