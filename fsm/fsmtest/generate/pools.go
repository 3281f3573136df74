package generate

import (
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/latchkey-kv/latchkey/resp"
)

// pool is the values of one kind: those that usually work, and the edges.
type pool struct{ usual, edges []string }

// newPool reads two lists, quoted as on redis-cli's command line.
func newPool(usual, edges string) pool { return pool{split(usual), split(edges)} }

func split(line string) []string {
	words, ok := resp.SplitInline(line)
	if !ok {
		panic("generate: unbalanced quotes in " + line)
	}
	return words
}

func (p pool) draw(source Source) string {
	if len(p.edges) > 0 && oneIn(source, 7) {
		return pick(source, p.edges)
	}
	return pick(source, p.usual)
}

// No integer here is between a few thousand and 2^32. As an offset or a count it
// would be legal, and only make a test slow.
const (
	integerEdges = ` 0 -1 -0 +1 01 1.0 1e2 " 1" "1 " "" x 4294967296 -4294967297 9223372036854775807 9223372036854775806 ` +
		`-9223372036854775808 -9223372036854775807 9223372036854775808 18446744073709551615 18446744073709551616 `
	floatEdges = ` inf -inf +inf INFINITY nan -nan -0 0.0 .5 5. +1 1e3 1E-3 0x10 1e17 1e22 1e-7 1e308 -1e308 1e400 5e-324 1e-400 ` +
		`9007199254740993 0.30000000000000004 1_0 1e " 1" "1 " "" x `
	streamIDEdges = ` - + $ > * ( (0 (1-1 (2 (- (+ 0-* 1- -1 1-1-1 1--1 +1 01-01 " 1" "" x 18446744073709551615 18446744073709551615-* ` +
		`18446744073709551615-18446744073709551615 (18446744073709551615-18446744073709551615 5-18446744073709551615 18446744073709551616 `
	textEdges = ` "" " " A "a\x00b" "\xff\xfe" "a\r\nb" "é" * -0 01 `
)

// longText is past the length up to which containers pack their strings.
var longText = strings.Repeat("long", 20)

// Each family in this list has keys of its own: "list:0", "list:1" and so on.
var keyFamilies = []string{"string", "hash", "list", "set", "sorted-set", "stream", "bitmap", "hyperloglog", "geo"}

const keysPerFamily = 3

var (
	oddKeys      = newPool(`missing "" "k\x00\xff" "k\r\n" LIST:0 * `+longText, "")
	anything     = newPool(`0 1 2 3 -1 -2 10 a b 1.5 ""`, integerEdges+floatEdges+textEdges)
	members      = newPool(`a b c d e aa 1 2`, textEdges+longText)
	indexes      = newPool(`0 0 1 2 3 -1 -1 -2 -3 5 100 -100`, integerEdges)
	increments   = newPool(`1 2 -1 -5 100`, integerEdges)
	floats       = newPool(`0 1 1 2 3 -1 -2 1.5 0.1 -2.25 10`, floatEdges)
	distances    = newPool(`0 1 50 100 200 200.5 1000 5000 30000 1000000`, floatEdges+`-1`)
	channels     = newPool(`a b news`, textEdges)
	fieldOffsets = newPool(`0 0 1 7 8 100 #0 #1 #3`, integerEdges+`# #-1 #x #4294967296 #9223372036854775807`)
	sortPatterns = newPool(`# string:* hash:*->a nosort`, `hash:*-> hash:0->* * *->a list:* "" string:*:* hash:*->a->b`)
	values       = newPool(`a hello "hello world" 0 1 10 -7 3.5 9223372036854775800 `+longText,
		textEdges+integerEdges+floatEdges+strings.Repeat(longText, 60))
)

// digests are those of the fixture's strings.
func digests() pool {
	digest := func(text string) string { return fmt.Sprintf("%016x", xxh3.HashString(text)) }
	return pool{
		usual: []string{digest("hello world"), digest("10"), strings.ToUpper(digest("10")), digest("a")},
		edges: []string{"", "x", strings.Repeat("z", 16), digest("10") + "0"},
	}
}

// pools holds the values for each name in a Syntax. A command's or a family's own
// pool, as in "stream id", comes before the general one.
var pools = map[string]pool{
	"value":          values,
	"comparand":      newPool(`"hello world" "hello world" 10 10 a 1`, textEdges+longText),
	"digest":         digests(),
	"lower":          newPool(`0 0 -3 2 12`, integerEdges+floatEdges),
	"upper":          newPool(`0 3 12 12 100`, integerEdges+floatEdges),
	"message":        values,
	"field":          members,
	"member":         members,
	"element":        members,
	"pivot":          members,
	"integer-member": newPool(`1 2 3 -4 10 70000`, integerEdges),

	"count":     newPool(`0 1 1 2 2 3 10 200 1000 -1 -3`, integerEdges),
	"index":     indexes,
	"start":     newPool(`0 0 0 1 2 -2 -3 -100 5`, integerEdges),
	"stop":      newPool(`-1 -1 0 1 2 3 -2 100 -100`, integerEdges),
	"offset":    newPool(`0 0 1 2 7 8 9 100 5000`, integerEdges),
	"increment": increments,
	"decrement": increments,
	"float":     floats,
	"score":     floats,
	"weight":    floats,
	"score-min": newPool(`-inf -inf 0 1 (1 (0 -1 2 1.5`, floatEdges+`( (inf (-inf ((1 [1 (nan`),
	"score-max": newPool(`+inf +inf 0 1 (2 (3 2 10 1.5`, floatEdges+`( (inf (-inf ((1 [1 (nan`),
	"lex-min":   newPool(`- - [a (a [b (b [1 [m5`, `+ [ ( a "" -a "[\xff" "(a\x00"`),
	"lex-max":   newPool(`+ + [c (c [e (aa [m5`, `- [ ( a "" +a "[\xff" "(a\x00"`),

	// The Unix times are long past, within moments of fsmtest.Epoch, and in 2100.
	"seconds":           newPool(`1 2 100 10000`, integerEdges+`9223372036854775 -9223372036854776`),
	"milliseconds":      newPool(`1 5 50 1000 100000`, integerEdges),
	"unix-seconds":      newPool(`1 1800000001 4102444800 4102444800 4102444900`, integerEdges+`9223372036854775 9223372036854776`),
	"unix-milliseconds": newPool(`1 1800000000050 4102444800000 4102444800499 4102444900500`, integerEdges),
	"timeout":           newPool(`0 1 0.01`, floatEdges+integerEdges),

	"db":      newPool(`0 0 0 1 1 15`, `16 `+integerEdges),
	"cursor":  newPool(`0`, `1 2147483 `+integerEdges),
	"pattern": newPool(`* * a* ? *1* [a-c] [^a]* *:0 s*:? m1?`, `"" ** [ [] [^ [a- [c-a] [\\]] \\ \\a *\\ "*\x00*" "[\x80-\xff]*"`),
	"type":    newPool(`string hash list set zset stream`, `LIST none "" x`),

	"bitmap encoding":    newPool(`u8 i8 u1 i5 u16 i32 u63 i64`, `u64 i65 u0 U8 I8 i i-1 u08 x ""`),
	"bitfield offset":    fieldOffsets,
	"bitfield_ro offset": fieldOffsets,
	"sort pattern":       sortPatterns,
	"sort_ro pattern":    sortPatterns,

	"stream id":       newPool(`0 0-0 1 1-1 2 2-0 2-1 3-0 5-5 10 10-3 21`, streamIDEdges),
	"xadd id":         newPool(`5-* 6 7-1 26-* 30 40-* 50-5`, streamIDEdges),
	"xsetid id":       newPool(`0 2-1 5-5 6 25-9 30 99`, streamIDEdges),
	"xread id":        newPool(`0 0 1-1 2 5-5 21 $ $ +`, streamIDEdges),
	"xreadgroup id":   newPool(`> > > > 0 0 1-1 2`, streamIDEdges),
	"stream count":    newPool(`0 1 1 2 2 3 10 100 120 200`, integerEdges),
	"stream group":    newPool(`g g g h`, textEdges),
	"stream producer": newPool(`p p q`, textEdges),
	"stream message":  newPool(`a b c`, textEdges),
	"stream consumer": newPool(`ann bob cy`, textEdges),

	"stream milliseconds": newPool(`0 0 0 5 1000 100000`, integerEdges),

	"longitude": newPool(`13 13.36 15 14.2 0 0.0005 179.95 -179.99 -70.5`, floatEdges+`180 -180 180.0001 -181`),
	"latitude":  newPool(`38 38.11 37.5 37 0 -0.001 84.5 -33.4`, floatEdges+`85.05112878 -85.05112878 85.05112879 90`),
	"radius":    distances,
	"width":     distances,
	"height":    distances,

	"script":   scripts,
	"sha1":     scriptDigests(),
	"code":     libraries,
	"arg":      values,
	"library":  newPool(`one two three`, `ONE ""`),
	"function": newPool(`put look look fail`, `LOOK ""`),

	"channel":      channels,
	"shardchannel": channels,
	"protover":     newPool(`2 3`, integerEdges+`1 4`),
	"username":     newPool(`default`, `DEFAULT nobody ""`),
	"prefix":       newPool(`string: list: s`, `""`),

	"libraries":   libraryPayloads,
	"payload":     payloads,
	"restore ttl": newPool(`0 0 0 50 100000 4102444800000`, integerEdges),
	"frequency":   newPool(`0 5 255`, integerEdges+`256`),

	"category": newPool(`hash sortedset blocking`, `HASH @hash "" x`),

	"config|get pattern": newPool(`maxmemory maxmemory-policy notify-keyspace-events databases`, `MAXMEMORY nothing ""`),
	"parameter":          newPool(`maxmemory notify-keyspace-events slowlog-max-len hll-sparse-max-bytes`, `MAXMEMORY databases x`),
	"config|set value":   newPool(`0 0 10 3000 1mb KEA`, `"" Elg -1 x`),

	"lock name":    newPool(`a a b c`, textEdges),
	"lock owner":   newPool(`ann bob cy`, textEdges),
	"lock ttl":     newPool(`5 50 1000 100000`, integerEdges),
	"lock holders": newPool(`2 2 3`, integerEdges),
	"lock id":      newPool(`x y ""`, ""),

	"feed names":  newPool(`del,expired set,hset,lpop`, `"" x`),
	"feed length": newPool(`1 3 150`, integerEdges),
}
