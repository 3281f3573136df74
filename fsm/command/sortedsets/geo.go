package sortedsets

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/redis/geo"
	"github.com/latchkey-kv/latchkey/resp"
)

// parsePoint parses a longitude and a latitude.
func parsePoint(c *command.Call, opts *command.Options) geo.Point {
	p := geo.Point{Longitude: c.Float(opts.Next()), Latitude: c.Float(opts.Next())}
	if !p.IsOnGrid() {
		pair := strings.NewReplacer("+", "", "Inf", "inf").Replace(fmt.Sprintf("%f,%f", p.Longitude, p.Latitude))
		c.Failf("ERR invalid longitude,latitude pair %s", pair)
	}
	return p
}

var metersPerUnit = map[string]float64{"M": 1, "KM": 1000, "FT": 0.3048, "MI": 1609.34}

// parseUnit parses a unit of length.
func parseUnit(c *command.Call, arg string) float64 {
	meters, known := metersPerUnit[resp.Keyword(arg)]
	if !known {
		c.Fail("ERR unsupported unit provided. please use M, KM, FT, MI")
	}
	return meters
}

func placeOf(set *datastructs.SortedSet, member string) (geo.Point, bool) {
	score, found := set.Score(member)
	return geo.At(score), found
}

func replyPoint(c *command.Call, p geo.Point) {
	c.Reply.Array(2)
	for _, degrees := range [...]float64{p.Longitude, p.Latitude} {
		if c.Has(level.Redis8) {
			c.Reply.Double(degrees)
			continue
		}
		digits := strings.TrimRight(strconv.FormatFloat(degrees, 'f', 17, 64), "0")
		c.Reply.Number(',', strings.TrimSuffix(digits, "."))
	}
}

// replyDistance writes four decimals. Redis scales before it rounds to them.
func replyDistance(c *command.Call, distance float64) {
	const scale = 1e4
	c.Reply.Bulk(strconv.FormatFloat(math.RoundToEven(distance*scale)/scale, 'f', 4, 64))
}

func geoadd(c *command.Call) {
	var rules scoreRules
	opts := c.Options(2)
	rules.take(&opts)
	if !opts.More() || len(opts.Rest)%3 != 0 || (rules.onlyNew && rules.onlyExisting) ||
		rules.onlyGreater || rules.onlyLess || rules.increment {
		c.Fail(command.ErrSyntax)
	}
	items := make([]scored, len(opts.Rest)/3)
	for i := range items {
		items[i] = scored{Score: parsePoint(c, &opts).Score(), Member: opts.Next()}
	}
	c.Reply.Count(setScores(c, rules, items))
}

func geopos(c *command.Call) {
	set := command.Read(c, keyspace.SortedSet, c.Args[1])
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if p, found := placeOf(set, member); found {
			replyPoint(c, p)
		} else {
			c.Reply.NullArray()
		}
	}
}

func geohash(c *command.Call) {
	set := command.Read(c, keyspace.SortedSet, c.Args[1])
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		p, found := placeOf(set, member)
		c.Reply.BulkOrNull(p.Geohash(), found)
	}
}

func geodist(c *command.Call) {
	unit := 1.0
	if len(c.Args) > 5 {
		c.Fail(command.ErrSyntax)
	} else if len(c.Args) == 5 {
		unit = parseUnit(c, c.Args[4])
	}
	set := command.Read(c, keyspace.SortedSet, c.Args[1])
	from, hasFrom := placeOf(set, c.Args[2])
	to, hasTo := placeOf(set, c.Args[3])
	if hasFrom && hasTo {
		replyDistance(c, from.MetersTo(to)/unit)
	} else {
		c.Reply.Null()
	}
}
