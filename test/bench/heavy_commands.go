package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/resp"
)

// heavyCommand is a row of the part heavy. An argument that is a key of heavyValues has that value loaded.
type heavyCommand struct {
	name string
	args command
	// needs is a value that no argument names.
	needs string
	// consumes is a value that is loaded anew under resultKey before each run.
	consumes string
	// appendsDump adds the server's own DUMP of needs as the last argument.
	appendsDump bool
	agreement   agreement
}

// agreement is how far the replies of two servers must be the same.
type agreement int

const (
	exactly agreement = iota
	inAnyOrder
	// inShape is for random choices and for dumps: the same type, and as many items.
	inShape
)

func (a agreement) holds(want, got resp.Value) bool {
	if want.Type != got.Type || want.Null != got.Null || len(want.Items) != len(got.Items) {
		return false
	}
	if a == inAnyOrder {
		byText := func(x, y resp.Value) int { return strings.Compare(x.Text, y.Text) }
		slices.SortFunc(want.Items, byText)
		slices.SortFunc(got.Items, byText)
	}
	return a == inShape || want.Text == got.Text && slices.EqualFunc(want.Items, got.Items, exactly.holds)
}

// chooseHeavy returns the commands that --commands asks for.
func chooseHeavy(r *run, opts heavyOptions) []heavyCommand {
	all := slices.Concat(heavyOnKeys(), heavyOnSortedSets(opts.Elements), heavyOnSetsAndHashes(opts.Elements),
		heavyOnListsAndStreams(opts.Elements), heavyOnStrings(opts.Elements), heavyScripts(opts.Elements))
	for _, prefix := range opts.Commands {
		if !slices.ContainsFunc(all, func(c heavyCommand) bool { return c.goesBy(prefix) }) {
			r.Fatalf("--commands: %q begins the name of no command", prefix)
		}
	}
	return slices.DeleteFunc(all, func(c heavyCommand) bool {
		return len(opts.Commands) > 0 && !slices.ContainsFunc(opts.Commands, c.goesBy)
	})
}

func (c heavyCommand) goesBy(prefix string) bool {
	return strings.HasPrefix(strings.ToLower(c.name), strings.ToLower(strings.TrimSpace(prefix)))
}

// words formats a command whose arguments have no spaces.
func words(format string, numbers ...any) command {
	return strings.Fields(fmt.Sprintf(format, numbers...))
}

func heavyOnKeys() []heavyCommand {
	return []heavyCommand{
		{name: "SORT", args: words("SORT numbers")},
		{name: "SORT LIMIT", args: words("SORT numbers LIMIT 0 10")},
		{name: "SORT ALPHA", args: words("SORT words ALPHA")},
		{name: "SORT BY", args: words("SORT numbers BY weight:*"), needs: "weights"},
		{name: "SORT STORE", args: words("SORT numbers DESC STORE result")},
		{name: "KEYS", args: words("KEYS weight:*7*"), needs: "weights", agreement: inAnyOrder},
		{name: "COPY zset", args: words("COPY zset result")},
		{name: "DUMP zset", args: words("DUMP zset"), agreement: inShape},
		{name: "DUMP hash", args: words("DUMP hash"), agreement: inShape},
		{name: "RESTORE zset", args: words("RESTORE result 0"), needs: "zset", appendsDump: true},
		{name: "RESTORE hash", args: words("RESTORE result 0"), needs: "hash", appendsDump: true},
		{name: "RESTORE list", args: words("RESTORE result 0"), needs: "list", appendsDump: true},
	}
}

func heavyOnSortedSets(n int) []heavyCommand {
	return []heavyCommand{
		{name: "ZRANGE", args: words("ZRANGE zset 0 -1")},
		{name: "ZRANGE WITHSCORES", args: words("ZRANGE zset 0 -1 WITHSCORES")},
		{name: "ZRANGESTORE", args: words("ZRANGESTORE result zset 0 %d", n/2)},
		{name: "ZUNIONSTORE of one", args: words("ZUNIONSTORE result 1 zset")},
		{name: "ZUNIONSTORE", args: words("ZUNIONSTORE result 2 zset zset2")},
		{name: "ZINTERSTORE", args: words("ZINTERSTORE result 2 zset zset2")},
		{name: "ZDIFFSTORE", args: words("ZDIFFSTORE result 2 zset zset2")},
		{name: "ZUNION", args: words("ZUNION 2 zset zset2")},
		{name: "ZINTER", args: words("ZINTER 2 zset zset2")},
		{name: "ZDIFF", args: words("ZDIFF 2 zset zset2")},
		{name: "ZRANDMEMBER", args: words("ZRANDMEMBER zset %d", n/2), agreement: inShape},
		{name: "ZREMRANGEBYRANK 90%", args: words("ZREMRANGEBYRANK result 0 %d", n*9/10), consumes: "zset"},
		{name: "ZREMRANGEBYSCORE 50%", args: words("ZREMRANGEBYSCORE result %d %d", n/4, n*3/4), consumes: "zset"},
		{name: "ZREMRANGEBYLEX 20%", args: words("ZREMRANGEBYLEX result - [%s", memberName(n/5)), consumes: "lexical"},
		{name: "ZPOPMIN", args: words("ZPOPMIN result %d", n/2), consumes: "zset"},
		{name: "GEOSEARCH", args: words("GEOSEARCH places FROMLONLAT 10 50 BYRADIUS 60 km"), agreement: inAnyOrder},
		{name: "GEOSEARCH COUNT", args: words("GEOSEARCH places FROMLONLAT 10 50 BYBOX 120 120 km ASC COUNT 10")},
		{name: "GEOSEARCHSTORE", args: words("GEOSEARCHSTORE result places FROMLONLAT 10 50 BYRADIUS 60 km")},
	}
}

func heavyOnSetsAndHashes(n int) []heavyCommand {
	return []heavyCommand{
		{name: "SMEMBERS", args: words("SMEMBERS set"), agreement: inAnyOrder},
		{name: "SUNION", args: words("SUNION set set2"), agreement: inAnyOrder},
		{name: "SUNIONSTORE", args: words("SUNIONSTORE result set set2")},
		{name: "SINTERSTORE", args: words("SINTERSTORE result set set2")},
		{name: "SDIFFSTORE", args: words("SDIFFSTORE result set set2")},
		{name: "SINTERCARD", args: words("SINTERCARD 2 set set2")},
		{name: "SRANDMEMBER", args: words("SRANDMEMBER set %d", n/2), agreement: inShape},
		{name: "SPOP", args: words("SPOP result %d", n/2), consumes: "set", agreement: inShape},
		{name: "HGETALL", args: words("HGETALL hash"), agreement: inAnyOrder},
	}
}

func heavyOnListsAndStreams(n int) []heavyCommand {
	return []heavyCommand{
		{name: "LRANGE", args: words("LRANGE list 0 -1")},
		{name: "LPOS", args: words("LPOS list d-%d", n-1)},
		{name: "LINSERT", args: words("LINSERT result BEFORE d-%d new", n-1), consumes: "list"},
		{name: "LREM", args: words("LREM result 0 common"), consumes: "list"},
		{name: "LTRIM", args: words("LTRIM result %d %d", 2*n, 3*n), consumes: "list"},
		{name: "LPOP", args: words("LPOP result %d", 4*n), consumes: "list"},
		{name: "XRANGE", args: words("XRANGE stream - +")},
		{name: "XTRIM", args: words("XTRIM result MAXLEN %d", n/10), consumes: "stream"},
	}
}

func heavyOnStrings(n int) []heavyCommand {
	var sketches command
	for i := range n / elementsPerSketch {
		sketches = append(sketches, sketchName(i))
	}
	piece := strings.Repeat("x", n*stringBytes/4)
	return []heavyCommand{
		{name: "BITCOUNT", args: words("BITCOUNT string")},
		{name: "BITPOS", args: words("BITPOS zeros 1")},
		{name: "BITOP", args: words("BITOP XOR result string string2")},
		{name: "GETRANGE", args: words("GETRANGE string 1 -2")},
		{name: "SETRANGE", args: command{"SETRANGE", resultKey, "1000", piece}, consumes: "string"},
		{name: "APPEND", args: command{"APPEND", resultKey, piece}, consumes: "string"},
		{name: "PFCOUNT", args: append(words("PFCOUNT"), sketches...), needs: "sketches"},
		{name: "PFMERGE", args: append(words("PFMERGE result"), sketches...), needs: "sketches"},
		{name: "LCS", args: words("LCS text text2")},
	}
}

func heavyScripts(n int) []heavyCommand {
	eval := func(turns int, script string) command {
		return command{"EVAL", "local n = tonumber(ARGV[1]) " + script, "1", resultKey, strconv.Itoa(turns)}
	}
	return []heavyCommand{
		{name: "Lua arithmetic", args: eval(10*n, `
			local sum = 0
			for i = 1, n do sum = (sum + i * 3) % 1000003 end
			return sum`)},
		{name: "Lua tables", args: eval(n/2, `
			local list, seen, sum = {}, {}, 0
			for i = 1, n do list[#list + 1] = i * 7919 % 100003 end
			table.sort(list)
			for i, v in ipairs(list) do seen[v] = {rank = i} end
			for _, entry in pairs(seen) do sum = sum + entry.rank end
			return sum`)},
		{name: "Lua strings", args: eval(n/4, `
			local parts, count = {}, 0
			for i = 1, n do parts[i] = string.format('%d:%s', i, 'item' .. i):upper() end
			for word in table.concat(parts, ' '):gmatch('%u+%d+') do count = count + #word:sub(2) end
			return count`)},
		{name: "Lua cjson", args: eval(n/20, `
			local total = 0
			for i = 1, n do
				total = total + cjson.decode(cjson.encode({id = i, name = 'job', tags = {'a', 'b'}})).id
			end
			return total`)},
		{name: "Lua redis.call", args: eval(n/8, `
			local total = 0
			for i = 1, n do
				redis.call('HSET', KEYS[1], 'field' .. i % 1000, i)
				total = total + redis.call('HGET', KEYS[1], 'field' .. i % 1000)
			end
			return total`)},
	}
}
