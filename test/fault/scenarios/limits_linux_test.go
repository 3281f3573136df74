package scenarios

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// memoryCap is all that a node may allocate while it is taken to its limits.
const memoryCap = 2 << 30

// limit is a request that can be made in any size.
type limit struct {
	name    string
	largest int
	send    func(conn *realredis.Conn, size int) resp.Value
	refusal string
}

var sizeLimits = []limit{
	{"request", limits.RequestBytes, func(conn *realredis.Conn, size int) resp.Value {
		return conn.Do("SET", "k", strings.Repeat("x", size-len("SETk")))
	}, "the limit is"},
	{"string", limits.StringBytes, func(conn *realredis.Conn, size int) resp.Value {
		return conn.Do("SETRANGE", "k", strconv.Itoa(size-1), "x")
	}, "exceeds"},
	{"arguments", limits.RequestArgs, func(conn *realredis.Conn, size int) resp.Value {
		return conn.Do(append([]string{"RPUSH", "k"}, slices.Repeat([]string{"x"}, size-2)...)...)
	}, "the limit is"},
	{"transaction", limits.RequestBytes, func(conn *realredis.Conn, size int) resp.Value {
		conn.Do("MULTI")
		for ; size > 0; size -= limits.MiB {
			conn.Do("SET", "k", strings.Repeat("x", max(min(size, limits.MiB)-len("SETk"), 0)))
		}
		return conn.Do("EXEC")
	}, "EXECABORT"},
	{"inline", limits.InlineBytes, func(conn *realredis.Conn, size int) resp.Value {
		_, _ = io.WriteString(conn, "SET k "+strings.Repeat("x", size-len("SET k \r"))+"\r\n")
		return conn.Receive()
	}, "too big inline request"},
	{"reply", limits.ReplyBytes/limits.MiB - 1, func(conn *realredis.Conn, size int) resp.Value {
		conn.Do("SET", "large", strings.Repeat("x", limits.MiB))
		return conn.Do(append([]string{"MGET"}, slices.Repeat([]string{"large"}, size)...)...)
	}, "the limit of"},
	{"lock name", limits.LockTextBytes, func(conn *realredis.Conn, size int) resp.Value {
		return conn.Do("LOCK.ACQUIRE", strings.Repeat("x", size), "owner", "1000")
	}, "1024"},
	{"lease", limits.LeaseMillis, func(conn *realredis.Conn, size int) resp.Value {
		return conn.Do("LOCK.ACQUIRE", "name", "owner", strconv.Itoa(size))
	}, "ttl"},
}

func cappedNode(t testing.TB) *harness.Node {
	node := harness.Start(t, 1).Nodes[0]
	must(t, unix.Prlimit(node.Pid(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
	return node
}

func TestLongEachLimitIsServedAndOneMoreRefusedUnderAMemoryCap(t *testing.T) {
	harness.Long(t)
	for _, l := range sizeLimits {
		t.Run(l.name, func(t *testing.T) {
			node := cappedNode(t)
			fails(t, l.send(node.Dial(t), l.largest+1), l.refusal)
			is(t, node.Do("EXISTS", "k"), "(integer) 0")
			if reply := l.send(node.Dial(t), l.largest); reply.Type == '-' {
				t.Errorf("at the limit: %s", reply)
			}
		})
	}
}

// BenchmarkGrowthUpToEachLimit shows what a node spends on a request of a sixteenth,
// a quarter and the whole of a limit. Run it with -benchtime 1x.
func BenchmarkGrowthUpToEachLimit(b *testing.B) {
	for _, l := range sizeLimits[:6] {
		for _, part := range []int{16, 4, 1} {
			b.Run(fmt.Sprintf("%s/%d", l.name, l.largest/part), func(b *testing.B) {
				node := cappedNode(b)
				conn, before := node.Dial(b), peakKiB(b, node)
				for b.Loop() {
					l.send(conn, l.largest/part)
				}
				b.ReportMetric(float64(peakKiB(b, node)-before)/1024, "peak-MiB")
			})
		}
	}
}

func peakKiB(t testing.TB, node *harness.Node) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.Pid()))
	must(t, err)
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return peak
}
