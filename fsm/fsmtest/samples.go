package fsmtest

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/resp"
)

// Samples returns commands that make keys of every type, in each of the forms
// that Redis has for it.
func Samples() [][]string {
	var commands [][]string
	add := func(line string, more ...string) {
		args, _ := resp.SplitInline(line)
		commands = append(commands, append(args, more...))
	}
	edges := edgeTexts()
	for i, text := range edges {
		add("SET", "text:"+strconv.Itoa(i), text)
		add("RPUSH list:edges", text)
		add("SADD set:edges", text)
		add("HSET hash:edges", text, text)
		add("ZADD zset:edges 1", text)
		add("XADD stream:edges 1-*", text, text)
	}
	add(`RPUSH list:small a "" 7 a`)
	add(`SADD set:small b a 7`)
	add(`SADD set:int16 3 -1 2`)
	add(`SADD set:int32 70000 -1`)
	add(`SADD set:int64 -9223372036854775808 5`)
	add(`HSET hash:small z 1 a "" "" x`)
	add(`ZADD zset:small -inf a inf b 1.5 c 1e300 d 3 e -5e-324 f 9007199254740993 g`)
	add(`PFADD sketch a b c`)
	add(`SET "odd \x00\xff\r\nkey" v`)
	for i := range 700 {
		n := strconv.Itoa(i)
		add("RPUSH list:large", strings.Repeat(n, 20))
		add("SADD set:large", "m"+n)
		add("HSET hash:large", "f"+n, n)
		add("ZADD zset:large", n+".25", "m"+n)
		add("XADD stream:large", strconv.Itoa(1+i/3*1000)+"-"+strconv.Itoa(700-i/3+i%3), "f"+strconv.Itoa(i%7/5), n, "g", "")
	}
	for _, line := range []string{
		"XDEL stream:large 1-701 50001-650",
		"XGROUP CREATE stream:large readers 0",
		"XGROUP CREATE stream:large idle $",
		"XGROUP CREATECONSUMER stream:large readers never",
		"XREADGROUP GROUP readers bob COUNT 150 STREAMS stream:large >",
		"XREADGROUP GROUP readers alice COUNT 5 STREAMS stream:large >",
		"XACK stream:large readers 1-702",
		"XCLAIM stream:large readers alice 0 1001-699 TIME 1000000000000 RETRYCOUNT 70000",
		"XDEL stream:large 1001-700",
		"XADD stream:far 1-5 f v f w",
		"XADD stream:far 18446744073709551615-18446744073709551615 f v",
		"XADD stream:emptied MAXLEN 0 5-5 f v",
		"XGROUP CREATE stream:emptied g 3 ENTRIESREAD 1",
	} {
		add(line)
	}
	return commands
}

// edgeTexts lie on both sides of each size at which an encoding changes.
func edgeTexts() []string {
	texts := []string{"", "0", "-0", "+1", "007", "1.0", "\x00\xff\r\n", "9223372036854775808"}
	for _, bits := range []int{7, 12, 15, 23, 31} {
		for _, n := range []int64{1<<bits - 1, 1 << bits, -1 << bits, -1<<bits - 1} {
			texts = append(texts, strconv.FormatInt(n, 10))
		}
	}
	for _, size := range []int{63, 64, 125, 126, 4095, 4096, 16377, 16378, 16379, 16383, 16384, 70000} {
		texts = append(texts, strings.Repeat("abcdefg", size)[:size])
	}
	return append(texts, strconv.FormatInt(math.MinInt64, 10))
}

// unusedFields are those that Redis 7.2 lacks in XINFO STREAM, with the values that stand for none.
var unusedFields = regexp.MustCompile(`("idmp-\w+", \(integer\) 100|"([pi]ids-\w+|nacked-count)", \(integer\) 0), `)

// Show returns all that commands can tell of a key's value, in a form that is
// equal on any two servers that hold the same.
func Show(do func(args ...string) resp.Value, key string) string {
	switch kind := do("TYPE", key).Text; kind {
	case "string":
		return do("GET", key).String()
	case "list":
		return "list " + do("LRANGE", key, "0", "-1").String()
	case "set":
		return "set " + inOrder(do("SMEMBERS", key), 1)
	case "hash":
		return "hash " + inOrder(do("HGETALL", key), 2)
	case "zset":
		return "zset " + do("ZRANGE", key, "0", "-1", "WITHSCORES").String()
	case "stream":
		info := do("XINFO", "STREAM", key, "FULL", "COUNT", "0")
		info.Items = slices.Delete(info.Items, 2, 6) // the sizes of the tree that holds it
		return "stream " + unusedFields.ReplaceAllString(info.String(), "")
	default:
		return kind
	}
}

func inOrder(reply resp.Value, width int) string {
	var items []string
	for item := range slices.Chunk(reply.Items, width) {
		items = append(items, resp.Value{Items: item}.String())
	}
	slices.Sort(items)
	return strings.Join(items, " ")
}
