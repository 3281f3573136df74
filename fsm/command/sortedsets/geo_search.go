package sortedsets

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/radix"
	"github.com/latchkey-kv/latchkey/internal/redis/geo"
	"github.com/latchkey-kv/latchkey/resp"
)

const nearestFirst, farthestFirst = 1, -1

// geoQuery is the request of GEOSEARCH, or of one of its older forms.
type geoQuery struct {
	c    *command.Call
	opts command.Options

	set        *datastructs.SortedSet
	area       geo.Area
	unitMeters float64

	order    int   // or 0 for none
	count    int64 // or 0 for all
	takesAny bool

	withDistance, withScore, withPoint bool

	stores, storesDistance bool
	destination            string
}

// newGeoQuery begins with the key at a position.
func newGeoQuery(c *command.Call, position int) *geoQuery {
	return &geoQuery{c: c, opts: c.Options(position + 1), set: command.Read(c, keyspace.SortedSet, c.Args[position])}
}

// parseSearch parses all that follows the keys of GEOSEARCH or GEOSEARCHSTORE.
func (q *geoQuery) parseSearch() {
	var from, by string
	for q.opts.More() {
		option := q.opts.Keyword()
		isOpen := func(choice string, args int) bool {
			return (choice == "" || choice == option) && len(q.opts.Rest) >= args
		}
		switch {
		case option == "FROMMEMBER" && isOpen(from, 1):
			from = option
			q.takeMember()
		case option == "FROMLONLAT" && isOpen(from, 2):
			from, q.area.Centre = option, parsePoint(q.c, &q.opts)
		case option == "BYRADIUS" && isOpen(by, 2):
			by = option
			q.takeCircle()
		case option == "BYBOX" && isOpen(by, 3):
			by = option
			q.takeBox()
		case option == "STOREDIST" && q.stores:
			q.storesDistance = true
		default:
			q.parseOption(option)
		}
	}
	q.checkStore("GEOSEARCHSTORE")
	if from == "" {
		q.c.Failf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", q.c.Args[0])
	} else if by == "" {
		q.c.Failf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", q.c.Args[0])
	}
}

// parseRadiusOptions parses what follows the unit in the older forms.
func (q *geoQuery) parseRadiusOptions() {
	for q.opts.More() {
		if option := q.opts.Keyword(); (option == "STORE" || option == "STOREDIST") && q.c.Spec.Has(command.Write) {
			q.stores, q.storesDistance, q.destination = true, option == "STOREDIST", q.opts.Next()
		} else {
			q.parseOption(option)
		}
	}
	q.checkStore("STORE option in GEORADIUS")
}

// parseOption parses one of the options that every form has.
func (q *geoQuery) parseOption(option string) {
	switch option {
	case "WITHDIST":
		q.withDistance = true
	case "WITHHASH":
		q.withScore = true
	case "WITHCOORD":
		q.withPoint = true
	case "ASC":
		q.order = nearestFirst
	case "DESC":
		q.order = farthestFirst
	case "ANY":
		q.takesAny = true
	case "COUNT":
		if q.count = q.c.Integer(q.opts.Next()); q.count <= 0 {
			q.c.Fail("ERR COUNT must be > 0")
		}
	default:
		q.c.Fail(command.ErrSyntax)
	}
}

// details counts what is to be listed with each member.
func (q *geoQuery) details() (n int) {
	for _, wanted := range [...]bool{q.withDistance, q.withScore, q.withPoint} {
		if wanted {
			n++
		}
	}
	return n
}

func (q *geoQuery) checkStore(what string) {
	if q.stores && q.details() > 0 {
		q.c.Failf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", what)
	}
}

// takeMember centres the area on a member, which only a missing key may lack.
func (q *geoQuery) takeMember() {
	var found bool
	if q.area.Centre, found = placeOf(q.set, q.opts.Next()); !found && q.set.Len() > 0 {
		q.c.Fail("ERR could not decode requested zset member")
	}
}

func (q *geoQuery) takeCircle() {
	radius := q.c.FloatOr(q.opts.Next(), "ERR need numeric radius")
	if radius < 0 {
		q.c.Fail("ERR radius cannot be negative")
	}
	q.unitMeters = parseUnit(q.c, q.opts.Next())
	q.area.Shape = geo.Circle(radius, q.unitMeters)
}

func (q *geoQuery) takeBox() {
	width, height := q.c.FloatOr(q.opts.Next(), "ERR need numeric width"), q.c.FloatOr(q.opts.Next(), "ERR need numeric height")
	if width < 0 || height < 0 {
		q.c.Fail("ERR height or width cannot be negative")
	}
	q.unitMeters = parseUnit(q.c, q.opts.Next())
	q.area.Shape = geo.Box(width, height, q.unitMeters)
}

// radiusKeys finds the source, and the last destination among the options.
func radiusKeys(firstOption int) command.KeySpec {
	options := []command.KeyOption{{Keyword: "STORE", From: firstOption}, {Keyword: "STOREDIST", From: firstOption}}
	return command.KeySpec{First: 1, Last: 1, Step: 1, Options: options, Find: func(args []string) (positions []int) {
		for i := firstOption; i+1 < len(args); i++ {
			if option := resp.Keyword(args[i]); option == "STORE" || option == "STOREDIST" {
				i++
				positions = []int{i}
			}
		}
		return positions
	}}
}

func geosearch(c *command.Call) {
	q := newGeoQuery(c, 1)
	q.parseSearch()
	q.answer("")
}

func geosearchstore(c *command.Call) {
	q := newGeoQuery(c, 2)
	q.stores, q.destination = true, c.Args[1]
	q.parseSearch()
	q.answer("geosearchstore")
}

func georadius(c *command.Call) {
	q := newGeoQuery(c, 1)
	q.area.Centre = parsePoint(c, &q.opts)
	q.takeCircle()
	q.parseRadiusOptions()
	q.answer("georadiusstore")
}

func georadiusbymember(c *command.Call) {
	q := newGeoQuery(c, 1)
	q.takeMember()
	if q.set.Len() > 0 {
		q.takeCircle()
	} else {
		q.opts = c.Options(5) // Redis does not look at the radius then
	}
	q.parseRadiusOptions()
	q.answer("georadiusstore")
}

// geoMatch is a member within the area, and its distance in the query's unit.
type geoMatch struct {
	scored
	distance float64
}

func (q *geoQuery) answer(event keyspace.Event) {
	if q.takesAny && q.count == 0 {
		q.c.Fail("ERR the ANY argument requires COUNT argument")
	}
	if q.stores {
		q.store(q.matches(), event)
	} else {
		q.c.IfAnswering(func() { q.reply(q.matches()) })
	}
}

func (q *geoQuery) matches() []geoMatch {
	matches := q.gather()
	if q.order == 0 && q.count > 0 && !q.takesAny {
		q.order = nearestFirst
	}
	wanted := int(min(int64(len(matches)), command.AllUnlessPositive(q.count)))
	if q.order == 0 {
		return matches[:wanted]
	}
	order := radix.Order{Number: func(i int) uint64 { return radix.Float(matches[i].distance) }, Descending: q.order == farthestFirst}
	return radix.Pick(matches, order.First(wanted, len(matches)))
}

func (q *geoQuery) gather() (matches []geoMatch) {
	for _, scores := range q.area.Cover() {
		q.c.Spend(command.PlaceSteps)
		for item := range q.set.Range(firstScoring(q.set, scores.From), firstScoring(q.set, scores.To), false) {
			q.c.Spend(command.PlaceSteps)
			if meters, inside := q.area.Locate(geo.At(item.Score)); inside {
				q.c.CheckElements(len(matches)+1, command.SortedBytes)
				if matches = appendDoubling(matches, geoMatch{item, meters / q.unitMeters}); q.takesAny && int64(len(matches)) == q.count {
					return matches
				}
			}
		}
	}
	return matches
}

// firstScoring returns the first rank whose score is at least the one given.
func firstScoring(set *datastructs.SortedSet, score float64) int {
	return set.Rank(scored{Score: score})
}

func (q *geoQuery) store(matches []geoMatch, event keyspace.Event) {
	items := func(yield func(scored) bool) {
		for _, match := range matches {
			if q.storesDistance {
				match.Score = match.distance
			}
			if !yield(match.scored) {
				return
			}
		}
	}
	storeMembers(q.c, q.destination, items, event)
}

func (q *geoQuery) reply(matches []geoMatch) {
	c, details := q.c, q.details()
	c.Reply.Array(len(matches))
	c.Reply.Reserve(len(matches), func() (bytes int) {
		for _, match := range matches {
			bytes += len(match.Member)
		}
		return bytes
	})
	for _, match := range matches {
		if details > 0 {
			c.Reply.Array(1 + details)
		}
		c.Reply.Bulk(match.Member)
		if q.withDistance {
			replyDistance(c, match.distance)
		}
		if q.withScore {
			c.Reply.Int(int64(match.Score))
		}
		if q.withPoint {
			replyPoint(c, geo.At(match.Score))
		}
	}
}
