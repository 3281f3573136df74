package monitor

import (
	"net/http"

	"github.com/latchkey-kv/latchkey/fsm/acl"
)

// admit returns the request's user, if that may run a command. If not it answers
// the request, and returns nil. caughtUp is what catchUp has just returned.
func (m *monitor) admit(w http.ResponseWriter, r *http.Request, command string, caughtUp error) *acl.User {
	name, password, _ := r.BasicAuth()
	user, err := m.Server.LogIn(r.RemoteAddr, name, password, func() error { return caughtUp })
	switch {
	case err != nil && name != "" && name != acl.DefaultName: // a browser would forget a good password
		http.Error(w, "cannot check the password: "+err.Error(), http.StatusServiceUnavailable)
	case user == nil:
		w.Header().Set("WWW-Authenticate", `Basic realm="Latchkey", charset="UTF-8"`)
		http.Error(w, "log in as a user of the cluster, or with the node's password and no name", http.StatusUnauthorized)
	case !m.Server.Permits(user, command):
		http.Error(w, "this needs a user who may run the '"+command+"' command", http.StatusForbidden)
	default:
		return user
	}
	return nil
}

// needing serves only those who may run a command.
func (m *monitor) needing(command string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if m.admit(w, r, command, m.catchUp()) != nil {
			next(w, r)
		}
	}
}
