package compat

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// publicCase is one of the tair-opensource/resp-compatibility cases.
type publicCase struct {
	Name     string       `json:"name"`
	Commands []string     `json:"command"`
	Results  []plainReply `json:"result"`
	Since    string       `json:"since"`
	Tags     string       `json:"tags"`
	// Escaped commands spell bytes as Go does: \xf5, \n.
	Escaped bool `json:"command_binary"`
	// Unordered results are compared with their lists of strings sorted.
	Unordered bool `json:"sort_result"`
	// Approximate results hold coordinates, whose last digits depend on the
	// version of Redis that recorded them.
	Approximate bool `json:"float_result"`
}

// plainReply is a reply as JSON can tell it: a status is a string like any other.
type plainReply struct{ resp.Value }

func (r *plainReply) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case 'n':
		r.Null = true
	case '"':
		r.Type = '$'
		return json.Unmarshal(text, &r.Text)
	case '[':
		var items []plainReply
		err := json.Unmarshal(text, &items)
		r.Type = '*'
		for _, item := range items {
			r.Items = append(r.Items, item.Value)
		}
		return err
	default:
		r.Type, r.Text = ':', string(text)
	}
	return nil
}

// loadPublicCases returns the cases for a standalone Redis 7.2. That includes the
// one that the file marks as skipped.
func loadPublicCases(t *testing.T) []publicCase {
	path := cmp.Or(os.Getenv("CTS_JSON"), filepath.Join(harness.Root(t), "../shared/data/resp-compatibility/cts.json"))
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		realredis.Missing(t, "cts.json of tair-opensource/resp-compatibility, whose path goes in CTS_JSON,")
	}
	var cases []publicCase
	if err := errors.Join(err, json.Unmarshal(text, &cases)); err != nil {
		t.Fatal(err)
	}
	cases = slices.DeleteFunc(cases, func(c publicCase) bool {
		var major, minor int
		if _, err := fmt.Sscanf(c.Since, "%d.%d", &major, &minor); err != nil {
			t.Fatalf("%s: version %q: %v", c.Name, c.Since, err)
		}
		return c.Tags == "cluster" || slices.Compare([]int{major, minor}, []int{7, 2}) > 0
	})
	if len(cases) == 0 {
		t.Fatalf("%s has no cases", path)
	}
	return cases
}

// arguments splits a command at the spaces that are outside double quotes.
func (c publicCase) arguments(t *testing.T, command string) []string {
	var args []string
	var arg []byte
	for quoted := false; command != ""; {
		next, rest := command[0], command[1:]
		switch {
		case next == '\\' && c.Escaped:
			char, _, tail, err := strconv.UnquoteChar(command, '"')
			if err != nil {
				t.Fatalf("%q: %v", command, err)
			}
			arg, rest = append(arg, byte(char)), tail
		case next == '"':
			quoted = !quoted
		case next == ' ' && !quoted:
			args, arg = append(args, string(arg)), nil
		default:
			arg = append(arg, next)
		}
		command = rest
	}
	return append(args, string(arg))
}

func (c publicCase) matches(got, want resp.Value) bool {
	if got.Type == '+' {
		got.Type = '$'
	}
	switch {
	case got.Null || want.Null:
		return got.Null == want.Null
	case got.Type != want.Type:
		return false
	case got.Type == '*' && c.Unordered:
		return slices.EqualFunc(sortedIfFlat(got.Items), sortedIfFlat(want.Items), c.matches)
	case got.Type == '*':
		return slices.EqualFunc(got.Items, want.Items, c.matches)
	}
	return got.Text == want.Text || (c.Approximate && got.Type == '$' && nearlyEqual(got.Text, want.Text))
}

func sortedIfFlat(items []resp.Value) []resp.Value {
	if slices.ContainsFunc(items, func(item resp.Value) bool { return item.Type == '*' }) {
		return items
	}
	return slices.SortedFunc(slices.Values(items), func(a, b resp.Value) int { return cmp.Compare(a.Text, b.Text) })
}

func nearlyEqual(a, b string) bool {
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	return errA == nil && errB == nil && math.Abs(x-y) < 1e-12
}

func runPublicCases(t *testing.T, cases []publicCase, dial func(testing.TB) *realredis.Conn) {
	passed := 0
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			conn := dial(t)
			if reply := conn.Do("FLUSHALL"); reply.Text != "OK" {
				t.Fatalf("FLUSHALL: %s", reply)
			}
			// A few cases list more results than they have commands.
			for i, command := range c.Commands {
				got, want := conn.Do(c.arguments(t, command)...), c.Results[i].Value
				if !c.matches(got, want) {
					t.Fatalf("%q\n got %s\nwant %s", c.Commands[:i+1], got, want)
				}
			}
			passed++
		})
	}
	t.Logf("%d of %d cases pass", passed, len(cases))
}

func TestPublicCasesPassOnAFollower(t *testing.T) {
	cases := loadPublicCases(t)
	cluster := harness.Start(t, 3)
	runPublicCases(t, cases, cluster.Followers()[0].Dial)
	cluster.Converge()
}

// This shows that the runner reads the cases rightly.
func TestPublicCasesPassOnRedis(t *testing.T) {
	runPublicCases(t, loadPublicCases(t), realredis.Start(t).Dial)
}

func TestPublicCasesTellRepliesApart(t *testing.T) {
	lenient := publicCase{Unordered: true, Approximate: true}
	for _, pair := range [][2]string{
		{`1`, `"1"`}, {`null`, `""`}, {`null`, `[]`}, {`"13.3613"`, `"13.3614"`},
		{`["a"]`, `["a", "a"]`}, {`["a", "b"]`, `["b", "c"]`}, {`["0", ["a"]]`, `[["a"], "0"]`},
	} {
		var replies []plainReply
		if err := json.Unmarshal([]byte("["+pair[0]+","+pair[1]+"]"), &replies); err != nil {
			t.Fatal(err)
		}
		if lenient.matches(replies[0].Value, replies[1].Value) {
			t.Errorf("%s was taken for %s", pair[0], pair[1])
		}
	}
}
