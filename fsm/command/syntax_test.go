package command_test

import (
	"reflect"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

func TestParseSyntax(t *testing.T) {
	type terms = []command.Term
	a, b := command.Term{Word: "a"}, command.Term{Word: "B"}
	for syntax, want := range map[string]terms{
		"":                nil,
		"a B":             {a, b},
		"[a]":             {{Word: "a", Optional: true}},
		"B [a ...]":       {b, {Word: "a", Optional: true, Repeats: true}},
		"B a [a ...]":     {b, {Word: "a", Repeats: true}},
		"[a [a...]]":      {{Word: "a", Optional: true, Repeats: true}},
		"B a [B a ...] a": {{Choices: []terms{{b, a}}, Repeats: true}, a},
		"(a|B a)":         {{Choices: []terms{{a}, {b, a}}}},
		"[(a | B) ...]":   {{Choices: []terms{{a}, {b}}, Optional: true, Repeats: true}},
		"[a [B]]":         {{Choices: []terms{{a, {Word: "B", Optional: true}}}, Optional: true}},
	} {
		if got, err := command.ParseSyntax(syntax); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q is %+v (error: %v), want %+v", syntax, got, err, want)
		}
	}
	for _, syntax := range []string{"[a", "a]", "(a]", "[]", "[a |]", "a | B", "a ...", "[a ... B]", "[...]"} {
		if _, err := command.ParseSyntax(syntax); err == nil {
			t.Errorf("%q was accepted", syntax)
		}
	}
}
