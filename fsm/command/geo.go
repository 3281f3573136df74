package command

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/redis/geo"
)

const (
	geoGroup = "geo"

	unitSyntax = "(M | KM | FT | MI)"
)

func init() {
	register(geoGroup, []Spec{
		{Name: "geoadd", Arity: -5, Flags: Write | Grows, Keys: oneKey, Access: WriteOnly, Run: geoadd,
			Syntax:  "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
			Summary: "Adds members to a sorted set, with their places as their scores."},
		{Name: "geopos", Arity: -2, Keys: oneKey, Run: geopos,
			Syntax: "key [member ...]", Summary: "Gives the longitude and latitude of each member."},
		{Name: "geohash", Arity: -2, Keys: oneKey, Run: geohash,
			Syntax: "key [member ...]", Summary: "Gives the standard geohash of each member."},
		{Name: "geodist", Arity: -4, Keys: oneKey, Run: geodist,
			Syntax: "key member member [M | KM | FT | MI]", Summary: "Measures the distance between two members."},
	})
}

// point parses a longitude and a latitude.
func (c *Call) point(opts *options) geo.Point {
	p := geo.Point{Longitude: c.float(opts.next()), Latitude: c.float(opts.next())}
	if !p.IsOnGrid() {
		pair := strings.NewReplacer("+", "", "Inf", "inf").Replace(fmt.Sprintf("%f,%f", p.Longitude, p.Latitude))
		c.Failf("ERR invalid longitude,latitude pair %s", pair)
	}
	return p
}

var metersPerUnit = map[string]float64{"M": 1, "KM": 1000, "FT": 0.3048, "MI": 1609.34}

// unitMeters parses a unit of length.
func (c *Call) unitMeters(arg string) float64 {
	meters, known := metersPerUnit[keyword(arg)]
	if !known {
		c.Fail("ERR unsupported unit provided. please use M, KM, FT, MI")
	}
	return meters
}

func placeOf(set *datastructs.SortedSet, member string) (geo.Point, bool) {
	score, found := set.Score(member)
	return geo.At(score), found
}

func (c *Call) replyPoint(p geo.Point) {
	c.Reply.Array(2)
	for _, degrees := range [...]float64{p.Longitude, p.Latitude} {
		digits := strings.TrimRight(strconv.FormatFloat(degrees, 'f', 17, 64), "0")
		c.Reply.Number(',', strings.TrimSuffix(digits, "."))
	}
}

// replyDistance writes four decimals. Redis scales before it rounds to them.
func (c *Call) replyDistance(distance float64) {
	const scale = 1e4
	c.Reply.Bulk(strconv.FormatFloat(math.RoundToEven(distance*scale)/scale, 'f', 4, 64))
}

func geoadd(c *Call) {
	var rules scoreRules
	opts := c.options(2)
	rules.take(&opts)
	if !opts.more() || len(opts.rest)%3 != 0 || (rules.onlyNew && rules.onlyExisting) ||
		rules.onlyGreater || rules.onlyLess || rules.increment {
		c.Fail(ErrSyntax)
	}
	items := make([]scored, len(opts.rest)/3)
	for i := range items {
		items[i] = scored{Score: c.point(&opts).Score(), Member: opts.next()}
	}
	c.Reply.Count(setScores(c, rules, items))
}

func geopos(c *Call) {
	set := read(c, keyspace.SortedSet, c.Args[1])
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if p, found := placeOf(set, member); found {
			c.replyPoint(p)
		} else {
			c.Reply.NullArray()
		}
	}
}

func geohash(c *Call) {
	set := read(c, keyspace.SortedSet, c.Args[1])
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		p, found := placeOf(set, member)
		c.Reply.BulkOrNull(p.Geohash(), found)
	}
}

func geodist(c *Call) {
	unit := 1.0
	if len(c.Args) > 5 {
		c.Fail(ErrSyntax)
	} else if len(c.Args) == 5 {
		unit = c.unitMeters(c.Args[4])
	}
	set := read(c, keyspace.SortedSet, c.Args[1])
	from, hasFrom := placeOf(set, c.Args[2])
	to, hasTo := placeOf(set, c.Args[3])
	if hasFrom && hasTo {
		c.replyDistance(from.MetersTo(to) / unit)
	} else {
		c.Reply.Null()
	}
}
