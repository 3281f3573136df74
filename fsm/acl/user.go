package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Hash is the SHA-256 of a password, in lower-case hexadecimal.
type Hash string

// HashOf hashes a password.
func HashOf(password string) Hash {
	sum := sha256.Sum256([]byte(password))
	return Hash(hex.EncodeToString(sum[:]))
}

// Equals takes a time that does not depend on where the hashes differ.
func (h Hash) Equals(other Hash) bool {
	return subtle.ConstantTimeCompare([]byte(h), []byte(other)) == 1
}

// User is a name, the ways to log in under it, and its rights.
type User struct {
	Name string
	ID   ID

	Enabled    bool
	NoPassword bool
	Passwords  []Hash
	// Selectors begins with the rights that are given outside parentheses. A
	// request is allowed if any one selector allows all of it.
	Selectors []Selector

	// skipSanitize is only remembered: every payload of RESTORE is checked.
	skipSanitize bool
	unrestricted bool
}

func blankUser(name string, id ID) *User {
	return &User{Name: strings.Clone(name), ID: id, Selectors: make([]Selector, 1)}
}

// IsOpen reports whether anyone may log in.
func (u *User) IsOpen() bool { return u.Enabled && u.NoPassword }

// Has reports whether a password is among the user's.
func (u *User) Has(password Hash) bool { return slices.ContainsFunc(u.Passwords, password.Equals) }

// IsUnrestricted reports whether the user, who may be nil, may do anything.
func (u *User) IsUnrestricted() bool { return u != nil && u.unrestricted }

// Flags returns the rules that are single words.
func (u *User) Flags() []string {
	flags := []string{either(u.Enabled, "on", "off")}
	if u.NoPassword {
		flags = append(flags, "nopass")
	}
	return append(flags, either(u.skipSanitize, "skip-sanitize-payload", "sanitize-payload"))
}

// Rules returns the rules that make a new user into this one.
func (u *User) Rules() []string {
	rules := u.Flags()
	for _, password := range u.Passwords {
		rules = append(rules, "#"+string(password))
	}
	rules = append(rules, u.Selectors[0].rules()...)
	for _, s := range u.Selectors[1:] {
		rules = append(rules, "("+strings.Join(s.rules(), " ")+")")
	}
	return rules
}

// with returns a changed copy.
func (u User) with(rules []string) (*User, error) {
	u.Passwords, u.Selectors = slices.Clone(u.Passwords), slices.Clone(u.Selectors)
	u.Selectors[0] = u.Selectors[0].clone()
	for _, rule := range rules {
		err := u.apply(rule, nil)
		if err == nil && u.size() > limits.UserRules {
			err = errTooManyRules
		}
		if err != nil {
			return nil, ruleError(rule, err)
		}
	}
	u.unrestricted = u.Selectors[0].isUnrestricted()
	return &u, nil
}

func (u *User) size() int {
	size := len(u.Passwords) + len(u.Selectors) - 1
	for i := range u.Selectors {
		size += u.Selectors[i].size()
	}
	return size
}

func (u *User) apply(rule string, vet Vet) error {
	switch word := lower(rule); {
	case word == "":
	case word == "on", word == "off":
		u.Enabled = word == "on"
	case word == "nopass", word == "resetpass":
		u.NoPassword, u.Passwords = word == "nopass", nil
	case word == "sanitize-payload", word == "skip-sanitize-payload":
		u.skipSanitize = word == "skip-sanitize-payload"
	case word == "clearselectors":
		u.Selectors = u.Selectors[:1]
	case word == "reset":
		*u = *blankUser(u.Name, u.ID)
	case rule[0] == '#', rule[0] == '!':
		return u.changePassword(Hash(strings.Clone(rule[1:])), rule[0] == '#')
	case rule[0] == '(' && strings.HasSuffix(rule, ")"):
		return u.addSelector(rule[1:len(rule)-1], vet)
	default:
		return u.Selectors[0].apply(rule, vet)
	}
	return nil
}

func (u *User) changePassword(hash Hash, add bool) error {
	switch i := slices.Index(u.Passwords, hash); {
	case len(hash) != 2*sha256.Size || strings.Trim(string(hash), "0123456789abcdef") != "":
		return errBadHash
	case add && i < 0:
		u.Passwords, u.NoPassword = append(u.Passwords, hash), false
	case !add && i < 0:
		return errNoSuchPassword
	case !add:
		u.Passwords = slices.Delete(u.Passwords, i, i+1)
	}
	return nil
}

func (u *User) addSelector(rules string, vet Vet) error {
	var s Selector
	for rule := range strings.FieldsFuncSeq(rules, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if err := s.apply(rule, vet); err != nil {
			return err
		}
		if s.size() > limits.UserRules {
			return errTooManyRules
		}
	}
	u.Selectors = append(u.Selectors, s)
	return nil
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

// lower changes ASCII letters only, and keeps every other byte.
func lower(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func ruleError(rule string, err error) error {
	return Error(fmt.Sprintf("Error in ACL SETUSER modifier '%s': %v", rule[:min(len(rule), limits.RuleBytes)], err))
}
