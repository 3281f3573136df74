package core

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestGoRedisWorksOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3)
	cluster.RequirePassword("secret")
	cluster.Start()
	ctx, total := t.Context(), int64(0)
	for _, node := range cluster.Nodes {
		for _, protocol := range []int{2, 3} {
			client := redis.NewClient(&redis.Options{
				Addr: node.Addr, Protocol: protocol, Password: "secret", DB: 5, ClientName: "tester", ReadTimeout: harness.Patience,
			})
			defer client.Close()
			pipe := client.Pipeline()
			before := pipe.IncrBy(ctx, "total", 0)
			pipe.Incr(ctx, "total")
			after := pipe.Get(ctx, "total")
			pipe.HSet(ctx, "hash", "field", "\x00\r\n")
			hash := pipe.HGetAll(ctx, "hash")
			pipe.ZAdd(ctx, "board", redis.Z{Score: 1.5, Member: "ada"})
			board := pipe.ZRangeWithScores(ctx, "board", 0, -1)
			name := pipe.ClientGetName(ctx)
			if _, err := pipe.Exec(ctx); err != nil {
				t.Fatalf("%s, RESP%d: %v", node.ID, protocol, err)
			}
			got := fmt.Sprintf("%d %s %q %v %s", before.Val(), after.Val(), hash.Val(), board.Val(), name.Val())
			if want := fmt.Sprintf(`%d %d map["field":"\x00\r\n"] [{1.5 ada}] tester`, total, total+1); got != want {
				t.Errorf("%s, RESP%d: got %s, want %s", node.ID, protocol, got, want)
			}
			total++
		}
		expect(t, node.Dial(t), "(integer) 0", "DBSIZE")
	}
}

func TestRedisToolsWorkOnEveryNode(t *testing.T) {
	for _, program := range []string{"redis-cli", "redis-benchmark"} {
		if _, err := exec.LookPath(program); err != nil {
			realredis.Missing(t, program)
		}
	}
	t.Parallel()
	for _, node := range harness.Start(t, 3).Nodes {
		for _, use := range []struct{ command, input, want string }{
			{"redis-cli flushall", "", "OK"},
			{"redis-cli --pipe", "SET a 1\r\nHSET h f \"two words\"\r\nZADD z 1 m\r\n", "errors: 0, replies: 3"},
			{"redis-cli -3 --no-raw hgetall h", "", `1# "f" => "two words"`},
			{"redis-cli --scan --pattern h*", "", "h\n"},
			{"redis-cli --bigkeys", "", "Sampled 3 keys"},
			{"redis-cli --memkeys", "", "Sampled 3 keys"},
			{"redis-cli -n 2 dbsize", "", "0\n"},
			{"redis-cli command docs lock.acquire", "", "summary"},
			{"redis-benchmark -q -n 100 -c 4 -t ping,set,get,incr,hset,zadd", "", "ZADD: "},
			{"redis-cli get counter:__rand_int__", "", "100\n"},
		} {
			words := strings.Fields(use.command)
			cmd := exec.Command(words[0], append([]string{"-p", strconv.Itoa(node.Port)}, words[1:]...)...)
			cmd.Stdin = strings.NewReader(use.input)
			if out, status := harness.Run(t, cmd); status != 0 || !strings.Contains(out, use.want) || strings.Contains(out, "WARNING") {
				t.Errorf("%s on %s: status %d, want %q in:\n%s", use.command, node.ID, status, use.want, out)
			}
		}
	}
}

func TestMalformedInputCostsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	bystander := node.Dial(t)
	for i, input := range []string{
		"*1\r\n$9223372036854775807\r\n",
		"*2000000000\r\n",
		"*1\r\n$-5\r\n",
		"*1\r\n:1\r\n",
		"*x\r\n",
		"SET k \"unclosed\r\n",
	} {
		conn := node.Dial(t)
		_ = conn.SetDeadline(time.Now().Add(harness.Patience))
		if _, err := io.WriteString(conn, "INCR earlier\r\n"+input); err != nil {
			t.Fatal(err)
		}
		replies, err := io.ReadAll(conn)
		if want := fmt.Sprintf(":%d\r\n-ERR Protocol error", i+1); err != nil || !strings.HasPrefix(string(replies), want) {
			t.Errorf("%q: got %q and %v, want %q… and a close", input, replies, err, want)
		}
		expect(t, bystander, strconv.Quote(strconv.Itoa(i+1)), "GET", "earlier")
	}
}
