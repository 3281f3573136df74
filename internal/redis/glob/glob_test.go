package glob

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestMatch(t *testing.T) {
	long := strings.Repeat("ab", 100)
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"", "", true}, {"*", "", true}, {"**", "", false}, {"?", "", false}, {"", "a", false},
		{"a*b*c", "aXbXc", true}, {"ab*bc", "abc", false}, {"*ab*ab", "abab", true}, {"a***", "a", true},
		{"h?llo", "h\xffllo", true}, {"[a-c]x", "bx", true}, {"[c-a]x", "bx", true}, {"[^a-c]x", "bx", false},
		{`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true}, {`[\]]`, "]", true}, {"[ab", "b", true}, {"[]", "a", false},
		{"*?" + long + "*", "xx" + long + "x", true}, {"*?" + long + "*", long + "x", false},
		{strings.Repeat("?", 64), long[:64], true}, {strings.Repeat("?", 64), long[:65], false},
	} {
		if got := Match(c.pattern, c.text); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.text, got)
		}
	}
}

// A matcher that goes back would take a billion steps over each of these.
func TestTheLongestPatternsOnLongText(t *testing.T) {
	text := strings.Repeat("a", limits.MiB)
	for _, part := range []string{"a", "?", "a*", "?*"} {
		pattern := "*" + strings.Repeat(part, (limits.PatternBytes-3)/len(part)) + "b*"
		if Match(pattern, text) || !Match(pattern, text+"b") {
			t.Errorf("a pattern of many %q matches wrongly", part)
		}
	}
}

func TestAgreesWithRedis(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(alphabet string, longest int) string {
		b := make([]byte, random.IntN(longest+1))
		for i := range b {
			b[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(b)
	}
	redis := realredis.Start(t).Dial(t)
	var keys []string
	for range 400 {
		keys = append(keys, word(`aaabbc*?[]^-\`, 4))
		redis.Do("SET", keys[len(keys)-1], "")
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	for range 3000 {
		source := word(`aabc***??[[]]^-\`, 7)
		var want []string
		for _, item := range redis.Do("KEYS", source).Items {
			want = append(want, item.Text)
		}
		slices.Sort(want)
		pattern := Compile(source)
		if got := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !pattern.Match(key) }); !slices.Equal(got, want) {
			t.Fatalf("%q matches %q, and in Redis %q", source, got, want)
		}
	}
}

// slowMatch keeps, for each length, whether the pattern so far matches that much text.
func slowMatch(pattern, text string) bool {
	matches := make([]bool, len(text)+1)
	matches[0] = true
	for pattern != "" {
		if pattern[0] == '*' {
			for i := range len(text) {
				matches[i+1] = matches[i+1] || matches[i]
			}
			pattern = pattern[1:]
			continue
		}
		var set byteSet
		set, pattern = cutElement(pattern)
		for i, b := range slices.Backward([]byte(text)) {
			matches[i+1] = matches[i] && set[b/wordBits]>>(b%wordBits)&1 == 1
		}
		matches[0] = false
	}
	return matches[len(text)]
}

func FuzzMatch(f *testing.F) {
	f.Add("a*b?[c-e]*", "axxbyd")
	f.Add("*ab*ba", "aba")
	f.Add(strings.Repeat("?*a", 70), strings.Repeat("baa", 60))
	f.Fuzz(func(t *testing.T, pattern, text string) {
		text += "a"
		if got := Match(pattern, text); got != slowMatch(pattern, text) {
			t.Fatalf("Match(%q, %q) = %v", pattern, text, got)
		}
	})
}
