package fault

import (
	"math/rand/v2"
	"strconv"
	"strings"
)

// endless is a lease that outlasts any round, so that the model needs no clock.
const endless = "86400000"

// lockState is an exclusive lock.
type lockState struct {
	owner string
	// token is the holder's, or 0 while no client has seen it. floor is below it.
	token, floor int
	// grantedBy is the note of the call that was granted, until its owner calls again.
	grantedBy string
}

var locks = model[lockState]{
	name: "locks",
	read: func(name string) []string { return []string{"LOCK.INFO", name} },
	write: func(name string, random *rand.Rand, unique int) []string {
		owner := oneOf(random, "a", "b", "c")
		acquire, release := []string{"LOCK.ACQUIRE", name, owner, endless, "NOTE", strconv.Itoa(unique)}, []string{"LOCK.RELEASE", name, owner}
		byScript := []string{"EVAL", "return redis.call(unpack(ARGV))", "1", name, "LOCK.RELEASE", name, owner}
		return oneOf(random, acquire, acquire, acquire, release, byScript, renewal(name, owner), []string{"LOCK.BREAK", name})
	},
	renewals: func(name string) [][]string { return [][]string{renewal(name, "a"), renewal(name, "b")} },
	step:     stepLock,
	// A node releases a grant that it could not deliver.
	aftermath: func(write []string) []string {
		if write[0] != "LOCK.ACQUIRE" {
			return nil
		}
		return []string{"(undelivered)", write[1], write[5]}
	},
}

func renewal(name, owner string) []string { return []string{"LOCK.RENEW", name, owner, endless} }

func stepLock(s lockState, op operation) (bool, lockState) {
	if op.args[0] == "EVAL" {
		op.args = op.args[4:]
	}
	replies := func(want string) bool { return op.isOpen || op.reply == want }
	free := lockState{floor: max(s.floor, s.token)}
	switch command := op.args[0]; command {
	case "LOCK.INFO":
		if s.owner == "" {
			return replies("nil"), s
		}
		legal := fieldOf(op.reply, "owner") == s.owner && s.see(fieldOf(op.reply, "token"))
		return legal, s
	case "LOCK.ACQUIRE", "LOCK.RENEW":
		switch {
		case s.owner == op.args[2]:
			s.grantedBy = ""
		case s.owner == "" && command == "LOCK.ACQUIRE":
			s.owner, s.grantedBy = op.args[2], op.args[5]
		default:
			return replies("nil"), s
		}
		legal := op.isOpen || s.see(op.reply)
		return legal, s
	case "LOCK.RELEASE":
		if s.owner != op.args[2] {
			return replies("0"), s
		}
		return replies("1"), free
	case "LOCK.BREAK":
		return replies(oneIf(s.owner != "")), free
	}
	if s.grantedBy == op.args[2] {
		return true, free
	}
	return true, s
}

// see reports whether the holder can have a token, which from then on it does.
func (s *lockState) see(token string) bool {
	if s.token == 0 {
		s.token = number(token)
	}
	return s.token == number(token) && s.token > s.floor
}

// fieldOf returns the word after a name, in a plain reply.
func fieldOf(reply, name string) string {
	_, rest, _ := strings.Cut(reply, name+" ")
	value, _, _ := strings.Cut(rest, " ")
	return value
}
