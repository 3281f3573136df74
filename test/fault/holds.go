package fault

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

// hold is a time for which a client had every right to believe that it held a lock.
type hold struct {
	name string
	// limit is how many may hold it in this way at once, or 0 for any number.
	limit int
	// token is 0 for a lock that has none.
	token int64
	// asked is when the client began to ask for it.
	asked, from, until time.Duration
}

func (h hold) String() string {
	return fmt.Sprintf("%s with token %d from %.4f to %.4f", h.name, h.token, h.from.Seconds(), h.until.Seconds())
}

// resource is what locks protect: a witness outside the cluster, on one clock.
type resource struct {
	mu    sync.Mutex
	holds []hold
}

func (r *resource) used(h hold) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if h.from < h.until {
		r.holds = append(r.holds, h)
	}
}

// overlaps describes each hold that began while others should have kept it out.
func (r *resource) overlaps() (found []string) {
	slices.SortFunc(r.holds, func(a, b hold) int { return cmp.Compare(a.from, b.from) })
	inside := map[string][]hold{}
	for _, h := range r.holds {
		others := slices.DeleteFunc(inside[h.name], func(other hold) bool { return other.until <= h.from })
		isMixed := slices.ContainsFunc(others, func(other hold) bool { return other.limit != h.limit })
		if isMixed || (h.limit > 0 && len(others) >= h.limit) {
			found = append(found, fmt.Sprintf("%v overlaps %v", h, others))
		}
		inside[h.name] = append(others, h)
	}
	return found
}

// regressions describes each token that a store would have seen go back, or that is
// no higher than one of any lock that had been granted before it was asked for.
func (r *resource) regressions() (found []string) {
	slices.SortFunc(r.holds, func(a, b hold) int { return cmp.Compare(a.from, b.from) })
	for i, h := range r.holds {
		for _, earlier := range r.holds[:i] {
			excludes := earlier.name == h.name && (h.limit == 1 || earlier.limit == 1)
			if earlier.token >= h.token && (excludes || earlier.from < h.asked) {
				found = append(found, fmt.Sprintf("%v came after %v", h, earlier))
				break
			}
		}
	}
	return found
}
