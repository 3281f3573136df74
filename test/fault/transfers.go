package fault

import (
	"math/rand/v2"
	"strconv"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/resp"
)

const (
	openingBalance = 1000
	// transfersTag is also the key that counts them.
	transfersTag = "{transfers}"
)

var accounts = []string{transfersTag + "a", transfersTag + "b", transfersTag + "c", transfersTag + "d"}

// transfers moves money by WATCH, reads, and a transaction that writes the new
// balances outright. So a change that WATCH misses creates or destroys some.
type transfers struct {
	*round
	committed, inDoubt atomic.Int64
}

func newTransfers(r *round) workload { return &transfers{round: r} }

func (t *transfers) start() {
	inspector := t.inspector()
	for _, account := range accounts {
		inspector.retry("SET", account, strconv.Itoa(openingBalance))
	}
	for _, node := range t.nodes {
		t.repeat(node, patient, 4, t.transfer)
		t.repeat(node, hasty, 6, func(c *conn, _ *rand.Rand) { t.audit(c.do(readAccounts...)) })
	}
}

var readAccounts = append([]string{"MGET"}, accounts...)

func (t *transfers) transfer(c *conn, random *rand.Rand) {
	order, amount := random.Perm(len(accounts)), 1+random.IntN(100)
	from, to := accounts[order[0]], accounts[order[1]]
	if c.do("WATCH", from, to).outcome != answered {
		return
	}
	balances := c.do("MGET", from, to)
	if balances.outcome != answered {
		return
	}
	t.think(random, 1) // leaves time for a rival, or a fault
	changed := func(balance resp.Value, by int) string { return strconv.Itoa(number(balance.Text) + by) }
	exec := c.transact(
		[]string{"SET", from, changed(balances.Items[0], -amount)},
		[]string{"INCR", transfersTag},
		[]string{"SET", to, changed(balances.Items[1], amount)},
	)
	if exec.outcome == unknown {
		t.inDoubt.Add(1)
	} else if exec.outcome == answered && !exec.Null {
		t.committed.Add(1)
	}
}

func (t *transfers) audit(balances result) {
	sum := 0
	for _, balance := range balances.Items {
		sum += number(balance.Text)
	}
	if want := openingBalance * len(accounts); balances.outcome == answered && sum != want {
		t.violated("transfers", "at %.4f the balances %s came to %d, not %d", balances.sent.Seconds(), plain(balances.Value), sum, want)
	}
}

func (t *transfers) check() int {
	inspector := t.inspector()
	t.audit(inspector.retry(readAccounts...))
	applied, least := number(inspector.retry("GET", transfersTag).Text), int(t.committed.Load())
	if applied < least || applied > least+int(t.inDoubt.Load()) {
		t.violated("transfers", "%d were applied, of %d acknowledged and %d in doubt", applied, least, t.inDoubt.Load())
	}
	return least
}
