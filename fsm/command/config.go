package command

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	const flags = Admin | Dangerous | NoScript
	register("server", []Spec{
		{Name: "config", Arity: -2, Summary: "Reads and changes the settings, which all nodes share."},
		{Name: "config|get", Arity: -3, Flags: flags, Run: configGet,
			Syntax: "pattern [pattern ...]", Summary: "Reads the settings whose names match."},
		{Name: "config|set", Arity: -4, Flags: flags | Write | NoData, Run: configSet,
			Syntax: "parameter value [parameter value ...]", Summary: "Changes settings on every node, durably: all of those given, or none."},
		{Name: "config|rewrite", Arity: 2, Flags: flags | Stateless, Run: func(c *Call) { c.Reply.OK() },
			Summary: "Has nothing left to do: settings are on disk as soon as they are set."},
		HelpRow("config"),
	})
}

func configGet(c *Call) {
	var pairs []string
	seen, patternBytes := map[string]bool{}, 0
	for _, arg := range c.Args[2:] {
		// Patterns are tried one by one, so the limit is on them all together.
		if patternBytes += len(arg) + 1; patternBytes > limits.SettingPatternsBytes {
			c.Failf("ERR the patterns together exceed the limit of %d bytes", limits.SettingPatternsBytes)
		}
		pattern := c.pattern(strings.ToLower(arg))
		for i, setting := range c.State.Settings.table {
			for _, name := range setting.names {
				if seen[name] || !pattern.Match(name) {
					continue
				}
				if seen[name] = true; strings.EqualFold(name, arg) {
					name = arg // clients look the answer up under the name that they sent
				}
				pairs = append(pairs, name, c.shownSetting(i))
			}
		}
	}
	c.Reply.Map(len(pairs) / 2)
	for _, text := range pairs {
		c.Reply.Bulk(text)
	}
}

func configSet(c *Call) {
	if len(c.Args)%2 != 0 {
		c.Fail(ErrSyntax)
	}
	var chosen []int
	for pair := range slices.Chunk(c.Args[2:], 2) {
		i := c.settingToChange(pair[0])
		if slices.Contains(chosen, i) {
			c.refuseSetting(pair[0], "duplicate parameter")
		}
		chosen = append(chosen, i)
	}
	next := c.State.Settings
	next.texts = slices.Clone(next.texts)
	for n, i := range chosen {
		name, text := strings.ToLower(c.Args[2+2*n]), c.Args[3+2*n]
		if len(text) > limits.SettingBytes {
			c.refuseSetting(name, string(Errorf("the value exceeds the limit of %d bytes", limits.SettingBytes)))
		}
		value, problem := next.table[i].form(text)
		if problem != "" {
			c.refuseSetting(name, problem)
		}
		next.store(i, value)
	}
	c.State.Settings = next
	c.State.Keys.Notify = notifyClassesOf(next.texts[next.find(notifySetting)])
	c.Reply.OK()
}

func (c *Call) settingToChange(arg string) int {
	name := lowerKeyword(arg)
	if i := c.State.Settings.find(name); i >= 0 {
		return i
	}
	for _, refused := range refusedSettings {
		if refused.name == name {
			c.refuseSetting(arg, "it is not supported: "+refused.reason)
		}
	}
	unknown := Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", clip(arg, quotedBytes))
	if i := slices.IndexFunc(settingTable, func(s setting) bool { return slices.Contains(s.names, name) }); i >= 0 {
		c.Failf("%s: it needs level %d, and the cluster is at level %d", unknown, settingTable[i].since, c.State.Level)
	}
	panic(unknown)
}

func (c *Call) refuseSetting(name, problem string) {
	c.Failf("ERR CONFIG SET failed (possibly related to argument '%s') - %s", name, problem)
}
