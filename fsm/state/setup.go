package state

import (
	"fmt"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/backup"
)

// setup returns what a backup holds besides the data.
func (s *Snapshot) setup() *backup.Setup {
	setup := new(backup.Setup)
	for _, user := range s.users.All() {
		setup.Users = append(setup.Users, backup.User{Name: user.Name, Rules: user.Rules()})
	}
	for _, i := range s.settings.changed() {
		setup.Settings = append(setup.Settings, backup.Setting{Name: s.settings.table[i].names[0], Value: s.settings.texts[i]})
	}
	for _, f := range s.keys.Feeds() {
		feed := backup.Feed{DB: f.DB, Stream: f.Stream, Prefix: f.Prefix, MaxLen: f.MaxLen, HasValues: f.HasValues, Seq: f.Seq}
		for _, event := range f.Events {
			feed.Events = append(feed.Events, string(event))
		}
		setup.Feeds = append(setup.Feeds, feed)
	}
	return setup
}

// SettingsOf returns the default settings, but for those of a backup.
func (s *State) SettingsOf(changed []backup.Setting) (Settings, error) {
	settings := defaultSettings(s.Level)
	for _, setting := range changed {
		problem := "there is no such setting here"
		if place := settings.Find(strings.ToLower(setting.Name)); place >= 0 {
			settings, problem = settings.With(place, setting.Value)
		}
		if problem != "" {
			return settings, fmt.Errorf("ERR the backup's setting %.64q: %s", setting.Name, problem)
		}
	}
	return settings, nil
}
