package generate

import (
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// fewRepeats is how often a part repeats at most, unless it is to make a container large.
const fewRepeats = 4

// draft is one request in the making. Its words are chosen first and its values
// afterwards, since an option can change what an earlier value means.
type draft struct {
	Generator
	source Source
	row    *command.Spec
	// words are keywords in upper case, and the names of values in lower case.
	words []string
	// repeats is how often the repeated parts occur, so that keys and their
	// weights or IDs come in equal numbers.
	repeats int
	// integers makes the members integers, which sets store in another way.
	integers bool
}

func newDraft(g Generator, source Source, row *command.Spec) *draft {
	d := &draft{Generator: g, source: source, row: row, words: strings.Fields(row.Title())}
	d.repeats, d.integers = 1+source.IntN(2)*source.IntN(fewRepeats), oneIn(source, 4)
	if row.Has(command.Grows) && oneIn(source, 40) {
		d.repeats = pick(source, []int{20, datastructs.SmallLen + 40, datastructs.SortedIntegers + 200})
	}
	d.expand(row.Terms(), d.repeats)
	return d
}

func (d *draft) expand(terms []command.Term, repeats int) {
	for _, term := range terms {
		within := repeats
		if term.Repeats { // or the request would grow with the square
			within = min(repeats, fewRepeats)
		}
		for range d.occurrences(term, repeats) {
			if term.Choices == nil {
				d.words = append(d.words, term.Word)
			} else {
				d.expand(pick(d.source, term.Choices), within)
			}
		}
	}
}

func (d *draft) occurrences(term command.Term, repeats int) int {
	switch {
	case term.Repeats && term.Optional:
		return repeats - d.source.IntN(2)
	case term.Repeats:
		return repeats
	case term.Optional && !oneIn(d.source, 3):
		return 0
	}
	return 1
}

func (d *draft) has(word string) bool { return slices.Contains(d.words, word) }

func (d *draft) fill() (args []string, keys []int) {
	for i, word := range d.words {
		switch term := (command.Term{Word: word}); {
		case term.IsKeyword():
			args = append(args, d.anyCase(word))
		case word == "command":
			row := pick(d.source, d.Rows)
			if row == d.row {
				return append(args, "PING"), keys
			}
			inner, innerKeys := d.WellFormed(d.source, row)
			if d.row.Keys.Any() {
				for _, position := range innerKeys {
					keys = append(keys, len(args)+position)
				}
			}
			return append(args, inner...), keys
		case term.IsKey():
			args, keys = append(args, d.key()), append(keys, i)
		case word == "numkeys":
			args = append(args, d.countAfter(i, "key"))
		case word == "numfields":
			args = append(args, strconv.Itoa(command.CountTrue(d.words, func(word string) bool { return word == "field" })))
		case word == "numids":
			args = append(args, d.countAfter(i, "id"))
		case word == "count" && d.row.Keys.LockCountAt > 0:
			args = append(args, d.countAfter(i, "name"))
		default:
			args = append(args, d.value(word))
		}
	}
	return args, keys
}

// countAfter counts the run of one word that follows a position.
func (d *draft) countAfter(position int, word string) string {
	n := 0
	for i := position + 1; i < len(d.words) && d.words[i] == word; i += 1 + d.row.Keys.ValuesEach {
		n++
	}
	return strconv.Itoa(n)
}

func (d *draft) anyCase(word string) string {
	if !oneIn(d.source, 4) {
		return word
	}
	split := d.source.IntN(len(word))
	return word[:split] + strings.ToLower(word[split:])
}

// key is usually one that the row's family has to itself.
func (d *draft) key() string {
	family := d.row.Group
	if strings.HasPrefix(d.row.Name, "sort") {
		family = pick(d.source, []string{"list", "set", "sorted-set"})
	}
	if !slices.Contains(keyFamilies, family) || oneIn(d.source, 12) {
		family = pick(d.source, keyFamilies)
	}
	if oneIn(d.source, 25) {
		return oddKeys.draw(d.source)
	}
	return family + ":" + strconv.Itoa(d.source.IntN(keysPerFamily))
}

func (d *draft) value(name string) string {
	switch name {
	case "token":
		return strconv.FormatInt(int64(d.Founded)*1000+int64(d.source.IntN(8)), 10)
	case "member", "field", "element":
		if d.repeats > fewRepeats || oneIn(d.source, 12) {
			return d.numbered()
		}
		if d.integers && d.row.Group != "geo" {
			name = "integer-member"
		}
	case "command-name":
		return d.anyCase(strings.ToUpper(pick(d.source, d.Rows).Name))
	case "start", "stop", "min", "max":
		name = d.bound(name)
	}
	for _, scope := range []string{d.row.Name + " ", d.row.Group + " ", ""} {
		if pool, found := pools[scope+name]; found {
			return pool.draw(d.source)
		}
	}
	return anything.draw(d.source)
}

// numbered draws from enough members to make a container large.
func (d *draft) numbered() string {
	n := strconv.Itoa(d.source.IntN(3 * datastructs.SortedIntegers))
	if d.integers {
		return n
	}
	return "m" + n
}

// bound names the pool for one end of a range.
func (d *draft) bound(name string) string {
	end := "min"
	if (name == "stop" || name == "max") != d.has("REV") {
		end = "max"
	}
	switch {
	case d.row.Group != "sorted-set":
		return name
	case d.has("BYLEX") || strings.Contains(d.row.Name, "lex"):
		return "lex-" + end
	case d.has("BYSCORE") || strings.Contains(d.row.Name, "score") || d.row.Name == "zcount":
		return "score-" + end
	}
	return "index"
}
