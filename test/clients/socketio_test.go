package clients

import "testing"

func TestSocketIOServersOnTwoNodesFindAllSockets(t *testing.T) {
	program := javascript(t, "socketio_servers.js")
	newSite(t).oblige(program)
}
