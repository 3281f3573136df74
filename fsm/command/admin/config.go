package admin

import (
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

func configGet(c *command.Call) {
	var pairs []string
	seen, patternBytes := map[string]bool{}, 0
	for _, arg := range c.Args[2:] {
		// Patterns are tried one by one, so the limit is on them all together.
		patternBytes += len(arg) + 1
		if patternBytes > limits.SettingPatternsBytes {
			c.Failf("ERR the patterns together exceed the limit of %d bytes", limits.SettingPatternsBytes)
		}
		pattern := c.Pattern(strings.ToLower(arg))
		for name, value := range c.State.Settings.All() {
			if seen[name] || !pattern.Match(name) {
				continue
			}
			seen[name] = true
			if name == state.MaxClientsSetting { // nodes may differ here, since no script can call CONFIG GET
				value = strconv.Itoa(c.State.Observer.MaxClients())
			}
			if name == state.ClusterSetting && c.State.Shards != nil {
				value = "yes"
			}
			if name == state.NotifySetting && strings.Contains(value, "A") { // as in Redis, though A does not include it
				value = strings.Replace(value, "n", "", 1)
			}
			if strings.EqualFold(name, arg) {
				name = arg // clients look the answer up under the name that they sent
			}
			pairs = append(pairs, name, value)
		}
	}
	c.Reply.Map(len(pairs) / 2)
	for _, text := range pairs {
		c.Reply.Bulk(text)
	}
}

func configSet(c *command.Call) {
	if len(c.Args)%2 != 0 {
		c.Fail(command.ErrSyntax)
	}
	var chosen []int
	for pair := range slices.Chunk(c.Args[2:], 2) {
		i := settingToChange(c, pair[0])
		if slices.Contains(chosen, i) {
			refuseSetting(c, pair[0], "duplicate parameter")
		}
		chosen = append(chosen, i)
	}
	next := c.State.Settings
	for n, place := range chosen {
		var problem string
		next, problem = next.With(place, c.Args[3+2*n])
		if problem != "" {
			refuseSetting(c, strings.ToLower(c.Args[2+2*n]), problem)
		}
	}
	c.State.Configure(next)
	c.Reply.OK()
}

// redactSettings hides the values of Redis's settings that hold a password, such as requirepass and
// masterauth. They are refused, but a client may still try them.
func redactSettings(args []string) {
	for i := 2; i+1 < len(args); i += 2 {
		if name := resp.Keyword(args[i]); strings.HasSuffix(name, "PASS") || strings.HasSuffix(name, "AUTH") {
			args[i+1] = command.Redacted
		}
	}
}

func settingToChange(c *command.Call, arg string) (place int) {
	name := strings.ToLower(command.Clip(arg))
	if len(name) != len(arg) { // it has a letter beyond ASCII, which may have become an ASCII one
		name = ""
	}
	if i := c.State.Settings.Find(name); i >= 0 {
		return i
	}
	unknown := command.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", c.Table.UpToNUL(arg))
	switch reason, since := state.ExplainMissing(name); {
	case reason != "":
		refuseSetting(c, arg, "it is not supported: "+reason)
	case since > c.State.Level:
		c.Failf("%s: it needs level %d, and the cluster is at level %d", unknown, since, c.State.Level)
	}
	panic(unknown)
}

func refuseSetting(c *command.Call, name, problem string) {
	c.Failf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", name, problem)
}
