package local

import (
	"errors"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// RedisVersion is the release of Redis that Latchkey reports. It has the core commands of 8.8,
// but libraries that see version 8 take JSON and search for granted.
const RedisVersion = "7.4.0"

// Reply is where a Handler writes.
type Reply struct{ *resp.Writer }

// Done writes OK, and returns no error.
func (r Reply) Done() command.Error {
	r.OK()
	return ""
}

// DoneUnless is Done, unless the cluster has returned an error.
func (r Reply) DoneUnless(err error) command.Error {
	if err != nil {
		return ErrorOf(err)
	}
	return r.Done()
}

// IsOutage reports whether an error comes of having no leader or no majority, or of waiting for a slow command.
func IsOutage(err error) bool {
	return errors.Is(err, cluster.ErrTryAgain) || errors.Is(err, cluster.ErrUncertain)
}

// ErrorOf turns what the cluster returns into a reply.
func ErrorOf(err error) command.Error {
	switch {
	case err == nil:
		return ""
	case IsOutage(err):
		return command.Error(err.Error())
	}
	return command.Errorf("ERR %v", err)
}

// Flags is a list of names, each of which is shown only if something is so.
type Flags []string

// Add adds a name if it is to be shown.
func (f Flags) Add(isSet bool, name string) Flags {
	if isSet {
		return append(f, name)
	}
	return f
}
