package acl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

// separators come between the rules of a description, so no name or pattern may contain one.
const separators = " \t\r\n\v\f\x00"

// Error is what follows "ERR" in a reply, in Redis's words where it has any.
type Error string

func (e Error) Error() string { return string(e) }

// The errors of a Vet.
const (
	ErrUnknownName     Error = "Unknown command or category name in ACL"
	ErrSubcommandFirst Error = "Allowing first-arg of a subcommand is not supported"
)

const (
	errSyntax         Error = "Syntax error"
	errBadHash        Error = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errNoSuchPassword Error = "The password you are trying to remove from the user does not exist"
	errKeyAfterAll    Error = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
	errChannelAfter   Error = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. Try 'resetchannels' to start with an empty list of channels"
)

var (
	errTooManyRules = Error(fmt.Sprintf("the limit is %d rules for a user", limits.UserRules))
	errLongRule     = Error(fmt.Sprintf("a pattern or a name must be at most %d bytes long", limits.RuleBytes))
)

// Vet checks what follows the + or - of a rule, in lower case.
type Vet func(name string, allow bool) error

// Prepare turns rules as they are typed into those that Users.Set takes: each
// selector is one rule, and each password is its hash. It also refuses a malformed rule before it is
// logged, since that may be a password whose ">" was forgotten.
func Prepare(args []string, vet Vet) (rules []string, _ error) {
	if len(args) > 2*limits.UserRules {
		return nil, errTooManyRules
	}
	for len(args) > 0 {
		rule, used := args[0], 1
		switch {
		case strings.HasPrefix(rule, ">"):
			rule = "#" + string(HashOf(rule[1:]))
		case strings.HasPrefix(rule, "<"):
			rule = "!" + string(HashOf(rule[1:]))
		case strings.HasPrefix(rule, "("):
			used += slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ")") })
			if used == 0 {
				return nil, Error(fmt.Sprintf("Unmatched parenthesis in acl selector starting at '%.128s'.", rule))
			}
			rule = strings.Join(args[:used], " ")
		}
		if err := blankUser("", "").apply(rule, vet); err != nil && !errors.Is(err, errNoSuchPassword) {
			return nil, ruleError(rule, err)
		}
		rules, args = append(rules, rule), args[used:]
	}
	return rules, nil
}
