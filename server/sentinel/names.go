package sentinel

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/server/local"
)

// rememberedNames bounds the names that a node remembers having been asked about.
const rememberedNames = 32

// Names is the names by which clients know the master. A node must remember them to announce
// a change of master, since a client heeds only the announcements for the name that it asked for.
type Names struct {
	// Settings has the names that are known without being asked for.
	Settings interface{ Get() *state.Settings }

	mu    sync.Mutex
	asked []string
}

func (n *Names) remember(name string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name != "" && local.CheckLabel(name, "A name") == "" && !slices.Contains(n.asked, name) {
		n.asked = append(n.asked[max(0, len(n.asked)+1-rememberedNames):], strings.Clone(name))
	}
}

// all returns the names in the setting, and then those that clients have asked for.
func (n *Names) all() []string {
	names := n.Settings.Get().MasterNames()
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, name := range n.asked {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// AnnounceMaster publishes +switch-master to this node's subscribers.
func (n *Names) AnnounceMaster(hub interface {
	Publish(channel, text string) int
}, oldAddress, address string) {
	oldHost, oldPort := hostAndPort(oldAddress)
	host, port := hostAndPort(address)
	for _, name := range n.all() {
		hub.Publish("+switch-master", fmt.Sprintf("%s %s %s %s %s", name, oldHost, oldPort, host, port))
	}
}
