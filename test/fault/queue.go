package fault

import (
	"fmt"
	"math/rand/v2"
	"sync"
)

const jobs = "{jobs}"

// queue pushes jobs, which workers take with BLMOVE, each to a list of its own.
type queue struct {
	*round

	mu     sync.Mutex
	pushed map[string]outcome
	// taken has the list of the worker that was given each job.
	taken map[string]string
	// missed counts, by list, the moves whose worker got no answer.
	missed map[string]int
}

func newQueue(r *round) workload {
	return &queue{round: r, pushed: map[string]outcome{}, taken: map[string]string{}, missed: map[string]int{}}
}

func listOf(worker *Node) string { return jobs + "of-" + worker.ID }

func (q *queue) start() {
	for _, node := range q.nodes {
		q.repeat(node, patient, 5, q.push)
		q.repeat(node, patient, 2, func(c *conn, random *rand.Rand) { q.take(c, listOf(node), random) })
	}
}

func (q *queue) push(c *conn, random *rand.Rand) {
	job := fmt.Sprintf("job-%x", random.Uint64())
	res := c.do("LPUSH", jobs, job)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pushed[job] = res.outcome
}

func (q *queue) take(c *conn, list string, random *rand.Rand) {
	res := c.do("BLMOVE", jobs, list, "RIGHT", "LEFT", oneOf(random, "0.05", "1"))
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case res.outcome == unknown:
		q.missed[list]++
	case res.outcome == refused || res.Null:
	case q.taken[res.Text] != "":
		q.violated("queue", "%s was given out twice", res.Text)
	default:
		q.taken[res.Text] = list
	}
}

func (q *queue) check() int {
	lists := []string{jobs}
	for _, node := range q.nodes {
		lists = append(lists, listOf(node))
	}
	inspector, found := q.inspector(), map[string]string{}
	for _, list := range lists {
		untold := 0
		for _, item := range inspector.retry("LRANGE", list, "0", "-1").Items {
			job := item.Text
			if outcome, sent := q.pushed[job]; !sent || outcome == refused || found[job] != "" {
				q.violated("queue", "%s is in %s, though its push was refused or it is also in %q", job, list, found[job])
			}
			if found[job] = list; q.taken[job] == "" {
				untold++
			}
		}
		if list != jobs && untold > q.missed[list] {
			q.violated("queue", "%s has %d jobs that its worker was not given, and only %d moves were in doubt", list, untold, q.missed[list])
		}
	}
	for job, outcome := range q.pushed {
		if list := q.taken[job]; (outcome == answered && found[job] == "") || (list != "" && found[job] != list) {
			q.violated("queue", "%s is lost: it was taken to %q, and is in %q", job, list, found[job])
		}
	}
	return len(q.taken)
}
