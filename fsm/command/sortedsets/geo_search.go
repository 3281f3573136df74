package sortedsets

import (
	"cmp"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/redis/geo"
	"github.com/latchkey-kv/latchkey/resp"
)

// radiusKeys finds the source, and the last destination among the options.
func radiusKeys(firstOption int) command.KeySpec {
	return command.KeySpec{First: 1, Last: 1, Step: 1, Find: func(args []string) (positions []int) {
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
	if q.takeMember(); q.set.Len() > 0 {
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
	switch {
	case q.stores:
		q.store(q.matches(), event)
	case q.c.Reply != nil:
		q.reply(q.matches())
	}
}

func (q *geoQuery) matches() []geoMatch {
	matches := q.gather()
	if q.order == 0 && q.count > 0 && !q.takesAny {
		q.order = nearestFirst
	}
	if q.order != 0 {
		slices.SortStableFunc(matches, func(a, b geoMatch) int { return q.order * cmp.Compare(a.distance, b.distance) })
	}
	return matches[:min(int64(len(matches)), command.AllUnlessPositive(q.count))]
}

func (q *geoQuery) gather() (matches []geoMatch) {
	for _, scores := range q.area.Cover() {
		q.c.Spend(command.PlaceSteps)
		for item := range q.set.Range(firstScoring(q.set, scores.From), firstScoring(q.set, scores.To), false) {
			q.c.Spend(command.PlaceSteps)
			if meters, inside := q.area.Locate(geo.At(item.Score)); inside {
				q.c.CheckElements(len(matches)+1, command.SortedBytes)
				if matches = append(matches, geoMatch{item, meters / q.unitMeters}); q.takesAny && int64(len(matches)) == q.count {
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
	items := make([]scored, len(matches))
	for i, match := range matches {
		if items[i] = match.scored; q.storesDistance {
			items[i].Score = match.distance
		}
	}
	storeMembers(q.c, q.destination, slices.Values(items), event)
}

func (q *geoQuery) reply(matches []geoMatch) {
	c, details := q.c, q.details()
	c.Reply.Array(len(matches))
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
