package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// callers is how many goroutines share each stock client.
const callers = 2

// stock is go-redis as programs use it, with its own timeouts and retries. Each command
// pushes a unique item, so at the end a list shows how often each was applied.
type stock struct {
	*round
	// name is that of the workload, its checker and its list.
	name    string
	clients []*redis.Client
	tap     *wiretap
	serial  atomic.Int64

	mu    sync.Mutex
	calls []call
}

// call is a command, a pipeline or a transaction, with all of the client's tries at it.
type call struct {
	name          string
	isTransaction bool
	// lengths has the reply to each push, which is its item's place in the list, or 0 for an error.
	lengths    []int
	deliveries []delivery
}

func (c call) item(i int) string { return c.name + "." + strconv.Itoa(i) }

func (c call) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s with the replies %v", c.name, c.lengths)
	for _, d := range c.deliveries {
		end := "answered"
		if d.isBroken {
			end = "broken off"
		}
		fmt.Fprintf(&text, ", sent to %s at %.4f and %s at %.4f", d.node, d.sent.Seconds(), end, d.ended.Seconds())
	}
	return text.String()
}

var silenceGoRedis = sync.OnceFunc(logging.Disable)

func newStock(r *round, name string) *stock {
	silenceGoRedis()
	return &stock{round: r, name: name, tap: &wiretap{round: r, deliveries: map[string][]*delivery{}}}
}

// newStockPlain has a client of each node.
func newStockPlain(r *round) workload {
	w := newStock(r, "stock-plain")
	for _, node := range r.nodes {
		client := redis.NewClient(&redis.Options{Addr: node.Addr, Dialer: w.tap.wrap(r.cluster.Dialer())})
		w.add(client, func() { _ = client.Close() })
	}
	return w
}

// newStockSentinel has several clients, as each listens to a Sentinel of its own choice.
func newStockSentinel(r *round) workload {
	w := newStock(r, "stock-sentinel")
	for range 3 {
		options := &redis.FailoverOptions{MasterName: "latchkey", SentinelAddrs: r.addrs()}
		if r.simulation != nil {
			w.add(r.simulation.SentinelClient(options, w.tap.wrap))
			continue
		}
		options.Dialer = w.tap.wrap(r.cluster.Dialer())
		client := redis.NewFailoverClient(options)
		w.add(client, func() { _ = client.Close() })
	}
	for _, client := range w.clients {
		client.AddHook(searchTimer{r})
	}
	return w
}

func (w *stock) add(client *redis.Client, closeIt func()) {
	w.clients = append(w.clients, client)
	w.trial.Cleanup(closeIt)
}

func (w *stock) start() {
	for _, client := range w.clients {
		for range callers {
			w.spawn(func(random *rand.Rand) {
				for w.think(random, 2) {
					w.push(client, random)
				}
			})
		}
	}
}

func (w *stock) push(client *redis.Client, random *rand.Rand) {
	ctx := context.Background() // the round's own would cut the last retries short
	c := call{name: fmt.Sprintf("call-%d", w.serial.Add(1))}
	var pushes []*redis.IntCmd
	pushSeveral := func(pipe redis.Pipeliner) error {
		for i := range 2 + random.IntN(3) {
			pushes = append(pushes, pipe.RPush(ctx, w.name, c.item(i)))
		}
		return nil
	}
	var err error
	kind := oneOf(random, "command", "pipeline", "transaction")
	switch kind {
	case "command":
		pushes = append(pushes, client.RPush(ctx, w.name, c.item(0)))
		err = pushes[0].Err()
	case "pipeline":
		_, err = client.Pipelined(ctx, pushSeveral)
	case "transaction":
		c.isTransaction = true
		_, err = client.TxPipelined(ctx, pushSeveral)
	}
	for _, push := range pushes {
		length, err := push.Result()
		if err != nil {
			length = 0
		}
		if isUnexpected(err) {
			w.violated("replies", "%s of %s was answered with %v", c.name, w.name, err)
		}
		c.lengths = append(c.lengths, int(length))
	}
	c.deliveries = w.tap.take(c.name)
	w.journal.note(w.now(), "%s: the %s %v, has ended with error %q", w.name, kind, c, fmt.Sprint(err))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, c)
}

// isUnexpected allows redis.Nil, which is the answer of a Sentinel that knows no master.
func isUnexpected(err error) bool {
	var reply redis.Error
	if !errors.As(err, &reply) || errors.Is(err, redis.Nil) {
		return false
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return code != "TRYAGAIN" && code != "UNCERTAIN"
}

func (w *stock) check() int {
	var list []string
	for _, item := range w.inspector().retry("LRANGE", w.name, "0", "-1").Items {
		list = append(list, item.Text)
	}
	violations, excused := auditCalls(w.calls, list, &w.outages)
	for _, violation := range violations {
		w.violated(w.name, "%s", violation)
	}
	for _, why := range excused {
		w.report.Excused[string(why)]++
	}
	for _, c := range w.calls {
		if len(c.deliveries) > 1 {
			w.report.Resent++
		}
	}
	return len(list)
}

// auditCalls compares calls with the list that they have left. It returns what is wrong,
// and a cause for each call that was applied more than once with an excuse.
func auditCalls(calls []call, list []string, known *outages) (violations []string, excused []cause) {
	applied := map[string]int{}
	for _, item := range list {
		applied[item]++
	}
	for _, c := range calls {
		var counts []int
		for i, length := range c.lengths {
			counts = append(counts, applied[c.item(i)])
			if length > len(list) || (length > 0 && list[length-1] != c.item(i)) {
				violations = append(violations, fmt.Sprintf("%s was acknowledged, and is not in its place: %v", c.item(i), c))
			}
		}
		switch most, excuses := slices.Max(counts), c.excuses(known); {
		case c.isTransaction && slices.Min(counts) != most:
			violations = append(violations, fmt.Sprintf("the commands of a transaction were applied %v times: %v", counts, c))
		case most > 1+len(excuses):
			violations = append(violations, fmt.Sprintf("commands were applied %v times, with the excuses %v: %v", counts, excuses, c))
		case most > 1:
			excused = append(excused, excuses[0])
		}
	}
	return violations, excused
}

// excuses has one for each resend that followed a delivery which was broken off during an
// outage of its own node. A node that has answered TRYAGAIN has no excuse, whatever befell it.
func (c call) excuses(known *outages) (excuses []cause) {
	for i, d := range c.deliveries {
		isResent := i < len(c.deliveries)-1
		why := known.during(d.node, d.sent, d.ended)
		if why == "" && d.hasStaleName {
			why = staleName
		}
		if why != "" && d.isBroken && isResent {
			excuses = append(excuses, why)
		}
	}
	return excuses
}
