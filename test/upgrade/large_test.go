package upgrade

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// The workload's values are small, and so never take the paths that work in bulk.
func TestAMixedClusterAgreesOnLargeValues(t *testing.T) {
	t.Parallel()
	c := mixed(t)
	old, present := c.Nodes[0], c.Nodes[1]
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{100, 600, 9000} {
		present.Do("FLUSHALL")
		for _, fill := range largeValues(random, size) {
			present.Do(fill...)
		}
		for _, line := range readsOfLargeValues {
			if want, got := old.Do(split(line)...).String(), present.Do(split(line)...).String(); got != want {
				t.Fatalf("%s on %d elements: the release returns %.200s, and this checkout %.200s", line, size, want, got)
			}
		}
		for _, key := range []string{"set", "integers", "zset", "hash", "list"} {
			present.Do("RESTORE", "restored:"+key, "0", old.Do("DUMP", key).Text)
		}
		for i, line := range writesOfLargeValues {
			present.Do(split(strings.ReplaceAll(line, "result", fmt.Sprint("result:", i)))...)
		}
		compareOrFail(t, c)
	}
}

// largeValues have many members in common, and many that tie.
func largeValues(random *rand.Rand, size int) (fills [][]string) {
	integer := func() string { return fmt.Sprint(random.IntN(2 * size)) }
	member := func() string { return []string{"", "m", "a rather long prefix:"}[random.IntN(3)] + integer() }
	score := func() string {
		return []string{"0", "-0", "inf", integer(), fmt.Sprint(random.NormFloat64())}[random.IntN(5)]
	}
	longitude := func() string { return fmt.Sprint(360*random.Float64() - 180) }
	latitude := func() string { return fmt.Sprint(170*random.Float64() - 85) }
	fill := func(name, key string, count int, parts ...func() string) {
		args := []string{name, key}
		for range count {
			for _, part := range parts {
				args = append(args, part())
			}
		}
		fills = append(fills, args)
	}
	fill("SADD", "set", size, member)
	fill("SADD", "set2", size, member)
	fill("SADD", "integers", size, integer)
	fill("ZADD", "zset", size, score, member)
	fill("ZADD", "zset2", size, score, member)
	fill("ZADD", "few", size/10, score, member)
	fill("HSET", "hash", size, member, member)
	fill("RPUSH", "list", size, member)
	fill("RPUSH", "scores", size, score)
	fill("GEOADD", "places", size, longitude, latitude, member)
	for range 300 {
		fill("XADD", "stream", 1, func() string { return "*" }, member, member)
		fills = append(fills, []string{"SET", "weight:" + integer(), fmt.Sprint(random.IntN(9))})
	}
	return fills
}

var readsOfLargeValues = []string{
	"SORT scores", "SORT scores DESC LIMIT 40 300", "SORT list ALPHA DESC", "SORT zset ALPHA LIMIT 5 50",
	"SORT integers BY weight:* GET # GET weight:*", "SORT list BY weight:* ALPHA", "SORT list BY weight:* ALPHA DESC LIMIT 0 70",
	"SORT zset BY nothing DESC LIMIT 7 300", "SORT list BY nothing DESC LIMIT 7 300", "SORT set BY nothing LIMIT 7 300",
	"SUNION integers set set2", "SINTER set set2", "SDIFF set integers", "SMEMBERS set", "HGETALL hash", "HKEYS hash", "HVALS hash",
	"ZUNION 1 zset WEIGHTS -1 WITHSCORES", "ZUNION 3 zset zset2 set WITHSCORES", "ZINTER 2 zset zset2 AGGREGATE MIN WITHSCORES",
	"ZDIFF 4 zset few set zset2 WITHSCORES", "ZRANGE zset 3 -4 REV WITHSCORES", "LRANGE list 3 -4",
	"XRANGE stream - +", "XREVRANGE stream + - COUNT 290", "DUMP zset", "DUMP hash", "DUMP list", "DUMP integers",
	"GEOSEARCH places FROMLONLAT 10 50 BYRADIUS 9000 km DESC WITHDIST WITHCOORD",
	"GEOSEARCH places FROMLONLAT -70 -20 BYBOX 9000 5000 km COUNT 30 WITHDIST",
}

var writesOfLargeValues = []string{
	"SORT scores DESC STORE result", "SORT set BY nothing STORE result",
	"SUNIONSTORE result integers set set2", "SUNIONSTORE result set integers", "SINTERSTORE result integers set", "SDIFFSTORE result set set2",
	"ZUNIONSTORE result 1 zset WEIGHTS -1", "ZUNIONSTORE result 3 zset zset2 set", "ZINTERSTORE result 2 zset zset2 AGGREGATE MAX",
	"ZDIFFSTORE result 3 zset few zset2", "ZRANGESTORE result zset 10 -10", "ZRANGESTORE result zset 0 0 BYSCORE",
	"GEOSEARCHSTORE result places FROMLONLAT 10 50 BYRADIUS 20000 km STOREDIST",
	"ZREMRANGEBYRANK zset 20 40", "ZREMRANGEBYSCORE zset 0 100", "ZPOPMAX zset2 90", "ZREMRANGEBYRANK zset2 3 -4",
	"SPOP set 90", "SPOP set2 8000", "RPOP list 400",
}
