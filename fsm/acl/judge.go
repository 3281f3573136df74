package acl

import (
	"fmt"
	"slices"
	"strings"
)

// Access is what a command does to a key. A command that learns only whether the key exists, or its
// type or size, neither reads nor writes it, and any pattern that matches allows that.
type Access uint8

const (
	// Read shows the client something of the value.
	Read Access = 1 << iota
	// Write changes it.
	Write
)

// Key is a key, or a lock's name, that a request has in it.
type Key struct {
	Name   string
	Access Access
}

// Request is the parts of a command that a user needs rights to.
type Request struct {
	// Command is the row's name, and FirstArg the argument that follows it.
	Command, FirstArg string
	Categories        []string
	Keys              []Key
	// ReadsAnyKey means that it may read keys that it does not name.
	ReadsAnyKey bool
	Channels    []string
	// ChannelPatterns must each be one of the user's, to the letter.
	ChannelPatterns []string
}

// Reason is the kind of a Denial.
type Reason int

// The reasons, in the order in which they are looked for.
const (
	ForLogin Reason = iota
	ForCommand
	ForKey
	ForChannel
)

// String gives the word that ACL LOG has for a reason.
func (r Reason) String() string { return [...]string{"auth", "command", "key", "channel"}[r] }

// Denial is why a request may not run.
type Denial struct {
	Reason Reason
	User   string
	// Object is the command, key or channel.
	Object string
	// position is the key's or the channel's in its Request.
	position int
}

// Explain says in full what was denied.
func (d *Denial) Explain() string {
	if d.Reason == ForCommand {
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", d.User, d.Object)
	}
	return fmt.Sprintf("User %s has no permissions to access the '%s' %v", d.User, d.Object, d.Reason)
}

// String is Explain without the key or channel, which a script may have kept secret.
func (d *Denial) String() string {
	if d.Reason == ForCommand {
		return d.Explain()
	}
	return "No permissions to access a " + d.Reason.String()
}

// Judge returns nil if the user may make a request. If not, the denial is that
// of the selector which came closest to allowing it.
func (u *User) Judge(r *Request) *Denial {
	var closest Denial
	for i := range u.Selectors {
		d, denied := u.Selectors[i].judge(r)
		if !denied {
			return nil
		}
		if d.Reason > closest.Reason || (d.Reason == closest.Reason && d.position > closest.position) {
			closest = d
		}
	}
	closest.User = u.Name
	return new(closest)
}

func (s *Selector) judge(r *Request) (_ Denial, denied bool) {
	if !s.allowsCommand(r) {
		return Denial{Reason: ForCommand, Object: r.Command}, true
	}
	for i, key := range r.Keys {
		if !s.allKeys && !slices.ContainsFunc(s.keys, func(p pattern) bool { return key.Access&^p.access == 0 && p.compiled.Match(key.Name) }) {
			return Denial{Reason: ForKey, Object: key.Name, position: i}, true
		}
	}
	if r.ReadsAnyKey && !s.allKeys && !slices.ContainsFunc(s.keys, func(p pattern) bool { return p.text == "*" && p.access&Read != 0 }) {
		return Denial{Reason: ForKey, Object: "*", position: len(r.Keys)}, true
	}
	for i, channel := range r.Channels {
		if !s.allChannels && !slices.ContainsFunc(s.channels, func(p pattern) bool { return p.compiled.Match(channel) }) {
			return Denial{Reason: ForChannel, Object: channel, position: i}, true
		}
	}
	for i, text := range r.ChannelPatterns {
		if !s.allChannels && !slices.ContainsFunc(s.channels, func(p pattern) bool { return p.text == text }) {
			return Denial{Reason: ForChannel, Object: text, position: i}, true
		}
	}
	return Denial{}, false
}

func (s *Selector) allowsCommand(r *Request) bool {
	for _, rule := range slices.Backward(s.commands) {
		if rule.fits(r) {
			return rule.allow
		}
	}
	return s.allCommands
}

func (rule commandRule) fits(r *Request) bool {
	if category, found := strings.CutPrefix(rule.name, "@"); found {
		return slices.Contains(r.Categories, category)
	}
	if isWithin(r.Command, rule.name) {
		return true
	}
	command, arg, found := strings.Cut(rule.name, "|")
	return found && command == r.Command && len(arg) == len(r.FirstArg) && arg == lower(r.FirstArg)
}

// MayListen reports whether the user may keep a subscription to a channel, or to
// a pattern.
func (u *User) MayListen(name string, isPattern bool) bool {
	return slices.ContainsFunc(u.Selectors, func(s Selector) bool {
		return s.allChannels || slices.ContainsFunc(s.channels, func(p pattern) bool {
			return (isPattern && p.text == name) || (!isPattern && p.compiled.Match(name))
		})
	})
}
