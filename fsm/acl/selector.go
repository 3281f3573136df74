package acl

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/glob"
)

// Selector is a set of commands, and the keys and channels that they may be given.
// The zero Selector allows nothing.
type Selector struct {
	allCommands, allKeys, allChannels bool
	// commands are the exceptions to allCommands. The last that fits decides.
	commands       []commandRule
	keys, channels []pattern
}

type commandRule struct {
	allow bool
	// name is "@category", "command", "command|subcommand" or "command|argument".
	name string
}

type pattern struct {
	text     string
	compiled glob.Pattern
	access   Access // of a key's
}

func (s Selector) clone() Selector {
	s.commands, s.keys, s.channels = slices.Clone(s.commands), slices.Clone(s.keys), slices.Clone(s.channels)
	return s
}

func (s *Selector) size() int { return len(s.commands) + len(s.keys) + len(s.channels) }

func (s *Selector) isUnrestricted() bool {
	return s.allCommands && s.allKeys && s.allChannels && len(s.commands) == 0
}

func (s *Selector) apply(rule string, vet Vet) error {
	switch word := lower(rule); {
	case word == "allkeys", word == "~*", word == "resetkeys":
		s.allKeys, s.keys = word != "resetkeys", nil
	case word == "allchannels", word == "&*", word == "resetchannels":
		s.allChannels, s.channels = word != "resetchannels", nil
	case word == "allcommands", word == "+@all":
		s.allCommands, s.commands = true, nil
	case word == "nocommands", word == "-@all":
		s.allCommands, s.commands = false, nil
	case strings.ContainsAny(rule, separators):
		return errSyntax
	case rule[0] == '~', rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&' && s.allChannels:
		return errChannelAfter
	case rule[0] == '&':
		return addPattern(&s.channels, rule[1:], 0)
	case rule[0] == '+', rule[0] == '-':
		return s.addCommands(commandRule{rule[0] == '+', word[1:]}, vet)
	default:
		return errSyntax
	}
	return nil
}

var accessByMark = map[string]Access{"": Read | Write, "%r": Read, "%w": Write, "%rw": Read | Write, "%wr": Read | Write}

func (s *Selector) addKeys(rule string) error {
	mark, text, found := strings.Cut(rule, "~")
	access := accessByMark[lower(mark)]
	switch {
	case s.allKeys:
		return errKeyAfterAll
	case access == 0 || !found:
		return errSyntax
	}
	if err := addPattern(&s.keys, text, access); err != nil {
		return err
	}
	// This pattern is written to snapshots as ~*, which is read back as allKeys, so it must be allKeys here too.
	if slices.ContainsFunc(s.keys, func(p pattern) bool { return p.text == "*" && p.access == Read|Write }) {
		s.allKeys, s.keys = true, nil
	}
	return nil
}

func addPattern(patterns *[]pattern, text string, access Access) error {
	if len(text) > limits.RuleBytes {
		return errLongRule
	}
	if i := slices.IndexFunc(*patterns, func(p pattern) bool { return p.text == text }); i >= 0 {
		(*patterns)[i].access |= access
		return nil
	}
	text = strings.Clone(text)
	*patterns = append(*patterns, pattern{text, glob.Compile(text), access})
	return nil
}

func (s *Selector) addCommands(rule commandRule, vet Vet) error {
	if strings.HasSuffix(rule.name, "|") {
		return errSyntax
	}
	if len(rule.name) > limits.RuleBytes {
		return errLongRule
	}
	if vet != nil {
		if err := vet(rule.name, rule.allow); err != nil {
			return err
		}
	}
	overruled := func(old commandRule) bool { return isWithin(old.name, rule.name) }
	s.commands = append(slices.DeleteFunc(s.commands, overruled), rule)
	return nil
}

// isWithin reports whether a name is a command's, or that of a part of it.
func isWithin(name, command string) bool {
	rest, found := strings.CutPrefix(name, command)
	return found && (rest == "" || rest[0] == '|')
}

// Commands returns the rules for commands.
func (s *Selector) Commands() []string {
	rules := []string{either(s.allCommands, "+@all", "-@all")}
	for _, rule := range s.commands {
		rules = append(rules, either(rule.allow, "+", "-")+rule.name)
	}
	return rules
}

// Keys returns the rules for keys.
func (s *Selector) Keys() (rules []string) {
	if s.allKeys {
		return []string{"~*"}
	}
	for _, p := range s.keys {
		rules = append(rules, [...]string{Read: "%R~", Write: "%W~", Read | Write: "~"}[p.access]+p.text)
	}
	return rules
}

// Channels returns the rules for channels.
func (s *Selector) Channels() (rules []string) {
	if s.allChannels {
		return []string{"&*"}
	}
	for _, p := range s.channels {
		rules = append(rules, "&"+p.text)
	}
	return rules
}

func (s *Selector) rules() []string {
	rules := s.Keys()
	if !s.allChannels {
		rules = append(rules, "resetchannels")
	}
	return slices.Concat(rules, s.Channels(), s.Commands())
}
