package state

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/settings.md")

func TestSettingsFollowTheLevel(t *testing.T) {
	all := []setting{
		fixed("old", "a", ""),
		fixed("new", "b", "").from(2),
		fixed("changed", "d", "").from(2, fixed("changed", "c", "")),
	}
	for l, want := range map[level.Level]string{1: "old=a changed=c ", 2: "old=a new=b changed=d "} {
		got := ""
		for _, s := range settingsAt(l, all) {
			got += s.names[0] + "=" + s.initial + " "
		}
		if got != want {
			t.Errorf("level %d has %s, want %s", l, got, want)
		}
	}
}

func TestAnUpgradeKeepsEverySetting(t *testing.T) {
	settings := defaultSettings(level.First)
	for i := range settings.table {
		settings.store(i, "12345")
	}
	upgraded := settings.upgraded(level.Latest)
	for _, s := range settings.table {
		if got := upgraded.Number(s.names[0]); got != 12345 {
			t.Errorf("%s becomes %d", s.names[0], got)
		}
	}
	if upgraded.MaxMemory != 12345 {
		t.Errorf("the limit on memory becomes %d", upgraded.MaxMemory)
	}
}

func TestInitialSettingsCanBeSetAgain(t *testing.T) {
	for l := level.First; l <= level.Latest; l++ {
		checkInitialSettings(t, defaultSettings(l))
	}
}

func checkInitialSettings(t *testing.T, settings Settings) {
	for i, s := range settings.table {
		if value, problem := s.form(s.initial); value != s.initial || problem != "" {
			t.Errorf("%s: %q becomes %q: %s", s.names[0], s.initial, value, problem)
		}
		for _, name := range s.names {
			if settings.Find(strings.ToLower(name)) != i {
				t.Errorf("%s cannot be found, or is declared twice", name)
			}
		}
	}
}

func TestSettingsPageIsCurrent(t *testing.T) {
	const path, marker = "../../docs/settings.md", "<!-- The rest is generated: go test ./fsm/state -run SettingsPage -update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), marker)
	want := introduction + marker + settingsSections()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Errorf("%s is out of date: run this test with -update", path)
	}
}

func settingsSections() string {
	var page strings.Builder
	for effect, heading := range []string{
		takesEffect: "Settings that take effect\n\n| Name | Default | Meaning |\n|---|---|---|",
		namesEncodings: "Settings that only `OBJECT ENCODING` heeds\n\n" +
			"They choose the name that it answers with. Values are stored the same way whatever they say.\n\n| Name | Default |\n|---|---|",
		noEffect: "Settings with no effect\n\nThey are checked, stored and read back, so that tools which set them keep working. " +
			"Every write is\non a majority's disks before its reply, and large values are freed in the background, whatever they say.\n\n" +
			"| Name | Default |\n|---|---|",
		isFixed: "Settings with one value\n\nSetting any other is an error.\n\n| Name | Value | Why |\n|---|---|---|",
	} {
		var rows []string
		for _, s := range settingTable {
			if s.effect == settingEffect(effect) {
				initial := strings.Replace("`"+s.initial+"`", "``", "empty", 1)
				row := fmt.Sprintf("| `%s` | %s | %s", strings.Join(s.names, "`, `"), initial, s.about)
				rows = append(rows, strings.TrimSuffix(row, " | ")+" |\n")
			}
		}
		slices.Sort(rows)
		fmt.Fprintf(&page, "\n## %s\n%s", heading, strings.Join(rows, ""))
	}
	page.WriteString("\n## Settings that are refused\n\n`CONFIG GET` leaves these out, and `CONFIG SET` gives the reason. " +
		"Any name not on this page is refused as unknown.\n\n| Name | Reason |\n|---|---|\n")
	for _, s := range refusedSettings {
		fmt.Fprintf(&page, "| `%s` | %s |\n", s.name, s.reason)
	}
	return page.String()
}
