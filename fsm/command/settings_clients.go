package command

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

const (
	clientMemoryName = "maxmemory-clients"
	maxClientsName   = "maxclients"
)

var clientMemorySetting = setting{names: []string{clientMemoryName}, initial: "0", form: sizeOrPercent,
	about: "The most that all clients' requests and replies may take on a node: a size, or a share of the node's memory limit such as `5%`. " +
		"0 is an eighth of that limit. Clients past it are slowed, and then the largest is closed.",
}.from(2, fixed(clientMemoryName, "0", "no client is ever evicted"))

func sizeOrPercent(text string) (value, problem string) {
	percent, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		return anySize(text)
	}
	if _, problem = integerIn(0, 100)(percent); problem != "" {
		return "", "percentage argument must be less or equal to 100"
	}
	return text, ""
}

// shownSetting returns a setting's value as CONFIG GET gives it, which no script can call.
func (c *Call) shownSetting(i int) string {
	if c.State.Settings.table[i].names[0] == maxClientsName {
		return strconv.Itoa(c.State.Observer.MaxClients())
	}
	return c.State.Settings.texts[i]
}

// MaxClientBytes returns what maxmemory-clients means on a node with some memory.
func (s *Settings) MaxClientBytes(memory limits.Memory) int64 {
	digits, isShare := strings.CutSuffix(s.texts[s.find(clientMemoryName)], "%")
	bytes, _ := resp.ParseInt(digits)
	if isShare {
		bytes = int64(memory) * bytes / 100
	}
	return cmp.Or(bytes, memory.Clients())
}
