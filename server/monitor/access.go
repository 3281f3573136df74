package monitor

import (
	"errors"
	"net/http"

	"github.com/latchkey-kv/latchkey/fsm/acl"
)

// refusal is the answer to a visitor who does not get in. Its code is 503 if the password could not be checked.
type refusal struct {
	code   int
	reason string
}

func (r *refusal) write(w http.ResponseWriter) {
	if r.code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Latchkey", charset="UTF-8"`)
	}
	http.Error(w, r.reason, r.code)
}

// logIn returns the request's user, if that may run a command. caughtUp is what catchUp has just returned.
func (m *monitor) logIn(r *http.Request, command string, caughtUp error) (*acl.User, *refusal) {
	name, password, _ := r.BasicAuth()
	user, err := m.Server.LogIn(r.RemoteAddr, name, password, func() error {
		if errors.Is(caughtUp, errBusy) { // a login need not wait for a slow command
			return m.Node.CatchUpUsers(leaderTimeout)
		}
		return caughtUp
	})
	switch {
	case err != nil && name != "" && name != acl.DefaultName: // after a 401 a browser would forget a good password
		return nil, &refusal{http.StatusServiceUnavailable, "cannot check the password: " + caughtUp.Error()}
	case user == nil:
		return nil, &refusal{http.StatusUnauthorized, "log in as a user of the cluster, or with the node's password and no name"}
	case !m.Server.Permits(user, command):
		return nil, &refusal{http.StatusForbidden, "this needs a user who may run the '" + command + "' command"}
	}
	return user, nil
}

// needing serves only those who may run a command.
func (m *monitor) needing(command string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, refused := m.logIn(r, command, m.catchUp()); refused != nil {
			refused.write(w)
			return
		}
		next(w, r)
	}
}
