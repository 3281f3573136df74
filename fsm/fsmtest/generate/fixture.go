package generate

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/datastructs"
)

// smallFixture gives two keys of each family a value, and leaves the third missing.
var smallFixture = []string{
	`MSET string:0 "hello world" string:1 10 bitmap:0 "\xff\xf0\x00" bitmap:1 abc`,
	`HSET hash:0 a 1 b 2.5 c text`,
	`HSET hash:1 a 1`,
	`RPUSH list:0 a b a c 1 a`,
	`RPUSH list:1 2 10 1`,
	`SADD set:0 a b c 1`,
	`SADD set:1 1 2 3`,
	`ZADD sorted-set:0 1 a 1 b 2 c 3.5 d`,
	`ZADD sorted-set:1 0 a 0 aa 0 e`,
	`PFADD hyperloglog:0 a b c`,
	`PFADD hyperloglog:1`,
	`XADD stream:0 1-1 a 1 b 2`,
	`XADD stream:0 2-0 a 3`,
	`XADD stream:0 2-1 c 4`,
	`XADD stream:0 5-5 a 5`,
	`XGROUP CREATE stream:0 g 0`,
	`XREADGROUP GROUP g ann COUNT 2 STREAMS stream:0 >`,
	`XREADGROUP GROUP g bob COUNT 1 STREAMS stream:0 >`,
	`XGROUP CREATE stream:1 g $ MKSTREAM`,
	`GEOADD geo:0 13.36 38.11 a 15.08 37.5 b 13.58 37.31 c 13.3601 38.1101 d 179.9 0 e -179.9 0.1 aa`,
	`GEOADD geo:1 0 0 a 0.001 -0.002 b 13 84 c`,
	`LOCK.ACQUIRE a ann 1000`,
}

// Fixture returns commands that give the generated ones something to work on.
// Some of the containers that they make are near the size where their form changes.
func Fixture(source Source) (commands [][]string) {
	for _, line := range smallFixture {
		commands = append(commands, split(line))
	}
	commands = append(commands, scriptFixture()...)
	for _, large := range []struct {
		name, key string
		item      func(n string) []string
	}{
		{"HSET", "hash:1", func(n string) []string { return []string{"m" + n, n} }},
		{"RPUSH", "list:1", func(n string) []string { return []string{n} }},
		{"SADD", "set:0", func(n string) []string { return []string{"m" + n} }},
		{"SADD", "set:1", func(n string) []string { return []string{n} }},
		{"PFADD", "hyperloglog:1", func(n string) []string { return []string{n, "a" + n, "b" + n, "c" + n} }},
		{"ZADD", "sorted-set:1", func(n string) []string { return []string{n[:1], "m" + n} }},
	} {
		if !oneIn(source, 3) {
			continue
		}
		args := []string{large.name, large.key}
		for i := range pick(source, []int{datastructs.SmallLen, datastructs.SortedIntegers}) - source.IntN(6) {
			args = append(args, large.item(strconv.Itoa(i))...)
		}
		commands = append(commands, args)
	}
	if oneIn(source, 4) { // a stream's entries come one to a command
		for i := range 250 {
			commands = append(commands, []string{"XADD", "stream:1", strconv.Itoa(1+i/10) + "-*", "a", strconv.Itoa(i)})
		}
	}
	return commands
}
