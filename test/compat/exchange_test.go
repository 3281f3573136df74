package compat

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// exchange is a command with both servers' replies.
type exchange struct {
	args         []string
	ours, theirs resp.Value
	// witness is Redis's reply to the command before.
	witness resp.Value
}

func (x exchange) name() string {
	if row, _ := table.Lookup(x.args); row != nil {
		return row.Name
	}
	return strings.ToLower(x.args[0])
}

// agrees reports that the replies are equal, or differ only in what Redis does
// not promise, or in a way that is meant.
func (x exchange) agrees() bool {
	if equalValues(x.ours, x.theirs) {
		return true
	}
	if rule := unpromised[x.name()]; rule != nil && x.ours.Type == x.theirs.Type && x.ours.Null == x.theirs.Null && x.ours.Type != '-' && rule(x) {
		return true
	}
	return (listsSomePlaces(x.args) && samePlaces(x)) || isMeant(x)
}

// isExact reports whether a command's reply must be the same to the byte.
func isExact(args []string) bool {
	name := exchange{args: args}.name()
	if name == "xreadgroup" {
		return !hasKeyword(args, "CLAIM")
	}
	return unpromised[name] == nil && !slices.ContainsFunc(differences, func(d difference) bool { return slices.Contains(d.rows, name) })
}

// unpromised says, for each command whose reply depends on order, luck or the
// clock, what must agree all the same.
var unpromised = map[string]func(exchange) bool{
	"keys": sameInAnyOrder(1), "config|get": sameInAnyOrder(2),
	"sunion": sameInAnyOrder(1), "sinter": sameInAnyOrder(1), "sdiff": sameInAnyOrder(1),
	"hkeys": orderedOnlyIn("listpack", 1), "hvals": orderedOnlyIn("listpack", 1), "hgetall": orderedOnlyIn("listpack", 2),
	"smembers": orderedOnlyIn("intset", 1),

	"randomkey": drawnFrom(1), "spop": drawnFrom(1), "srandmember": drawnFrom(1), "hrandfield": drawnFrom(2), "zrandmember": drawnFrom(2),
	"scan": scannedFrom(1), "sscan": scannedFrom(1), "hscan": scannedFields, "zscan": scannedFrom(2),

	"sort": sameButForTies, "sort_ro": sameButForTies,

	"xreadgroup": sameClaims, "xpending": sameButForTimes, "xinfo|consumers": sameButForTimes, "xinfo|stream": sameButForTimes,
	"function|list": func(x exchange) bool { return slices.Equal(sortedTexts(leaves(x.ours)), sortedTexts(leaves(x.theirs))) },

	"ttl": closeInTime(1000), "expiretime": closeInTime(1000), "pttl": closeInTime(1), "pexpiretime": closeInTime(1),
	"httl": closeInTime(1000), "hexpiretime": closeInTime(1000), "hpttl": closeInTime(1), "hpexpiretime": closeInTime(1),
	"time": func(x exchange) bool {
		return len(x.ours.Items) == 2 && areClose(x.ours.Items[0], x.theirs.Items[0], 1000)
	},
}

func equalValues(a, b resp.Value) bool {
	return a.Type == b.Type && a.Text == b.Text && a.Null == b.Null && slices.EqualFunc(a.Items, b.Items, equalValues)
}

// leaves returns the values in a reply that hold no others.
func leaves(v resp.Value) (values []resp.Value) {
	if v.Items == nil && !v.Null {
		return []resp.Value{v}
	}
	for _, item := range v.Items {
		values = append(values, leaves(item)...)
	}
	return values
}

func sameShape(a, b resp.Value) bool {
	return a.Type == b.Type && a.Null == b.Null && slices.EqualFunc(a.Items, b.Items, sameShape)
}

func sortedTexts(values []resp.Value) []string { return tuples(values, 1) }

// tuples joins the texts of each width values, and sorts the results.
func tuples(values []resp.Value, width int) (joined []string) {
	for tuple := range slices.Chunk(values, width) {
		text := tuple[0].Text
		for _, value := range tuple[1:] {
			text += "\x00=" + value.Text
		}
		joined = append(joined, text)
	}
	slices.Sort(joined)
	return joined
}

func sameInAnyOrder(width int) func(exchange) bool {
	return func(x exchange) bool {
		return sameShape(x.ours, x.theirs) && slices.Equal(tuples(x.ours.Items, width), tuples(x.theirs.Items, width))
	}
}

// orderedOnlyIn is sameInAnyOrder, unless the witness names the one encoding in
// which Redis has an order that programs rely on.
func orderedOnlyIn(encoding string, width int) func(exchange) bool {
	return func(x exchange) bool { return x.witness.Text != encoding && sameInAnyOrder(width)(x) }
}

// sameButForTies allows for the order of a set that is not sorted, and of elements
// whose weights are equal as text.
func sameButForTies(x exchange) bool {
	return hasKeyword(x.args, "BY") && (hasKeyword(x.args, "ALPHA") || x.witness.Text == "set") &&
		x.ours.Text == x.theirs.Text && len(x.ours.Items) == len(x.theirs.Items)
}

// samePlaces wants the replies to a search to be equal but for their members,
// which must be at the same points, and not repeated.
func samePlaces(x exchange) bool {
	if x.ours.Type != '*' || !sameShape(x.ours, x.theirs) {
		return false
	}
	scores, seen := witnessedScores(x), map[string]bool{}
	// The whole part of a score is the point.
	point := func(member resp.Value) float64 { return math.Trunc(scoreOf(scores[member.Text])) }
	for i, match := range x.ours.Items {
		ours, theirs := leaves(match), leaves(x.theirs.Items[i])
		if seen[ours[0].Text] || point(ours[0]) != point(theirs[0]) || !slices.EqualFunc(ours[1:], theirs[1:], equalValues) {
			return false
		}
		seen[ours[0].Text] = true
	}
	return true
}

// isWithin reports that sorted tuples are among others, and not repeated unless they may be.
func isWithin(part, whole []string, mayRepeat bool) bool {
	for i, tuple := range part {
		if _, found := slices.BinarySearch(whole, tuple); !found || (i > 0 && tuple == part[i-1] && !mayRepeat) {
			return false
		}
	}
	return true
}

// drawnFrom wants as many members as Redis drew, all of them in the witness,
// where each takes up a width.
func drawnFrom(width int) func(exchange) bool {
	return func(x exchange) bool {
		whole, drawnWidth := leaves(x.witness), 1
		if withValues := len(x.args) == 4; withValues {
			drawnWidth = width
		} else {
			var names []resp.Value
			for tuple := range slices.Chunk(whole, width) {
				names = append(names, tuple[0])
			}
			whole = names
		}
		mayRepeat := len(x.args) > 2 && strings.HasPrefix(x.args[2], "-")
		return sameShape(x.ours, x.theirs) && isWithin(tuples(leaves(x.ours), drawnWidth), tuples(whole, drawnWidth), mayRepeat)
	}
}

// scannedFrom wants equal pages of two scans that are complete, and otherwise a
// page of what is in the witness.
func scannedFrom(width int) func(exchange) bool {
	return func(x exchange) bool {
		if len(x.ours.Items) != 2 {
			return false
		}
		cursor := x.args[1]
		if x.name() != "scan" {
			cursor = x.args[2]
		}
		ours, theirs := tuples(x.ours.Items[1].Items, width), tuples(x.theirs.Items[1].Items, width)
		oursIsAll, theirsIsAll := cursor == "0" && x.ours.Items[0].Text == "0", cursor == "0" && x.theirs.Items[0].Text == "0"
		return isWithin(ours, tuples(leaves(x.witness), width), false) &&
			(!oursIsAll || isWithin(theirs, ours, true)) && (!theirsIsAll || isWithin(ours, theirs, false))
	}
}

// scannedFields is scannedFrom for HSCAN, which may leave out the values.
func scannedFields(x exchange) bool {
	if !hasKeyword(x.args, "NOVALUES") {
		return scannedFrom(2)(x)
	}
	var fields []resp.Value
	for pair := range slices.Chunk(leaves(x.witness), 2) {
		fields = append(fields, pair[0])
	}
	x.witness.Items = fields
	return scannedFrom(1)(x)
}

// closeInTime allows for the time between one server's running a command and the
// other's. The planner keeps any two TTLs much further apart than that.
func closeInTime(unitMillis float64) func(exchange) bool {
	return func(x exchange) bool {
		return slices.EqualFunc(leaves(x.ours), leaves(x.theirs), func(a, b resp.Value) bool { return areClose(a, b, unitMillis) })
	}
}

// areClose wants negative numbers, which stand for no time, to be equal.
func areClose(a, b resp.Value, unitMillis float64) bool {
	x, _ := strconv.ParseFloat(a.Text, 64)
	y, _ := strconv.ParseFloat(b.Text, 64)
	return x == y || (x >= 0 && y >= 0 && math.Abs(x-y)*unitMillis <= float64(harness.Patience.Milliseconds()))
}

// sameButForTimes compares reports on a stream, in which the times need only be close.
func sameButForTimes(x exchange) bool { return sameReport(x.ours, x.theirs) }

// sameClaims compares the entries of XREADGROUP CLAIM in any order, since many are equally idle.
func sameClaims(x exchange) bool {
	return hasKeyword(x.args, "CLAIM") && sameReport(inOrderOfID(x.ours), inOrderOfID(x.theirs))
}

func inOrderOfID(v resp.Value) resp.Value {
	v.Items = slices.Clone(v.Items)
	if isClaimed := func(entry resp.Value) bool { return len(entry.Items) == 4 && entry.Items[3].Type == ':' }; slices.ContainsFunc(v.Items, isClaimed) {
		slices.SortStableFunc(v.Items, func(a, b resp.Value) int { return strings.Compare(a.Items[0].Text, b.Items[0].Text) })
		return v
	}
	for i, item := range v.Items {
		v.Items[i] = inOrderOfID(item)
	}
	return v
}

func sameReport(ours, theirs resp.Value) bool {
	if theirs.Items == nil || ours.Type != theirs.Type || len(ours.Items) != len(theirs.Items) {
		return equalValues(ours, theirs)
	}
	for i, item := range theirs.Items {
		label := theirs.Items[max(i-1, 0)].Text
		// A pending entry ends with a time and a count of deliveries.
		isDelivery := i > 0 && i == len(theirs.Items)-2 && strings.Contains(theirs.Items[0].Text, "-") && theirs.Items[i+1].Type == ':'
		switch {
		case item.Type != ':' || ours.Items[i].Type != ':':
			if !sameReport(ours.Items[i], item) {
				return false
			}
		case strings.HasPrefix(label, "radix-tree-"):
		case isDelivery || label == "idle" || label == "inactive" || strings.HasSuffix(label, "-time"):
			if !areClose(ours.Items[i], item, 1) {
				return false
			}
		case ours.Items[i].Text != item.Text:
			return false
		}
	}
	return true
}
