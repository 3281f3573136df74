package server

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// rememberedNames bounds the names that a node remembers having been asked about.
const rememberedNames = 32

// askedNames is what a node must remember to announce a change of master: clients
// heed only the announcements that bear the name that they asked for.
type askedNames struct {
	mu    sync.Mutex
	names []string
}

func (a *askedNames) remember(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if name != "" && isLabel(name) && !slices.Contains(a.names, name) {
		a.names = append(a.names[max(0, len(a.names)+1-rememberedNames):], strings.Clone(name))
	}
}

// masterNames returns those of the setting, and then those that clients have asked for.
func (s *Server) masterNames() []string {
	names := s.settings.Load().MasterNames()
	s.askedNames.mu.Lock()
	defer s.askedNames.mu.Unlock()
	for _, name := range s.askedNames.names {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// announceMaster publishes +switch-master to this node's subscribers.
func (s *Server) announceMaster(oldAddress, address string) {
	oldHost, oldPort := hostAndPort(oldAddress)
	host, port := hostAndPort(address)
	for _, name := range s.masterNames() {
		s.hub.Publish("+switch-master", fmt.Sprintf("%s %s %s %s %s", name, oldHost, oldPort, host, port))
	}
}
