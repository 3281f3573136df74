package locks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func fieldsOf(record resp.Value) map[string]string {
	fields := map[string]string{}
	for i := 0; i < len(record.Items); i += 2 {
		fields[record.Items[i].Text] = record.Items[i+1].Text
	}
	return fields
}

func TestEveryNodeKnowsWhoBrokeALockAndUsersSeeOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	c.Leader().Do("ACL", "SETUSER", "shop", "on", ">pw", "~shop:*", "+@lock", "+client|info")
	c.Leader().Do("ACL", "SETUSER", "ops", "on", ">pw", "~*", "+@all")
	shop, ops := c.Followers()[0].Dial(t), c.Followers()[1].Dial(t)
	shop.Do("AUTH", "shop", "pw")
	ops.Do("AUTH", "ops", "pw")
	addressIn := func(info resp.Value) string { return strings.TrimPrefix(strings.Fields(info.Text)[1], "addr=") }
	shopAddress, opsAddress := addressIn(shop.Do("CLIENT", "INFO")), addressIn(ops.Do("CLIENT", "INFO"))

	token := shop.Do("LOCK.ACQUIRE", "shop:a\nb", "me", foreverMillis).Text
	ops.Do("SET", "shop:key", "v")
	if got := shop.Do("LOCK.ATTACH", "shop:a\nb", token, "shop:key").Text; !strings.HasPrefix(got, "NOPERM") {
		t.Errorf("a user who may only lock attaches a key: %s", got)
	}
	ops.Do("LOCK.ACQUIRE", "secret", "me", foreverMillis)
	ops.Do("LOCK.BREAK", "shop:a\nb")

	var seen []string
	for _, record := range shop.Do("LOCK.HISTORY", "COUNT", "2").Items {
		f := fieldsOf(record)
		seen = append(seen, fmt.Sprint(f["event"], " ", f["user"], " ", f["address"]))
	}
	want(t, seen, fmt.Sprintf("[broken ops %s granted shop %s]", opsAddress, shopAddress))
	line := fmt.Sprintf(`token=%s owner="me" user="ops" address=%s`, token, opsAddress)
	harness.Eventually(t, "the break in the log", func() error {
		if log := c.Followers()[1].Log(); !strings.Contains(log, line) {
			return fmt.Errorf("it is %s", log)
		}
		return nil
	})
}

func TestAnExpiryWorkerMissesNothingThroughAFailoverAndARestart(t *testing.T) {
	t.Parallel()
	const sessions = 200
	c := harness.Start(t, 3)
	leader, survivor := c.Leader(), c.Followers()[0]
	want(t, leader.Do("FEED.CREATE", "ended", "PREFIX", "session:", "EVENTS", "expired"), "OK")
	want(t, leader.Do("XGROUP", "CREATE", "ended", "workers", "0"), "OK")
	leader.Do("EVAL", "for i = 1, ARGV[1] do redis.call('SET', 'session:' .. i, 1, 'PX', 5 * i) end", "0", fmt.Sprint(sessions))
	leader.Kill()
	survivor.Do("RAFT.SNAPSHOT")
	c.Kill()
	c.Start()

	worker := survivor.Client(t)
	for seq := 1; seq <= sessions; {
		streams, err := worker.XReadGroup(t.Context(), &redis.XReadGroupArgs{
			Group: "workers", Consumer: "w", Streams: []string{"ended", ">"}, Block: harness.Patience,
		}).Result()
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range streams[0].Messages {
			want(t, entry.Values, fmt.Sprintf("map[event:expired key:session:%d seq:%[1]d]", seq))
			seq++
		}
	}
}
