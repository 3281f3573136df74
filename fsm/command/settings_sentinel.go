package command

import (
	"slices"
	"strings"
)

var masterNamesSetting = setting{
	names: []string{"sentinel-master-names"}, initial: "mymaster latchkey", form: masterNamesForm,
	about: "The names that `SENTINEL MASTERS` lists, with spaces between them. redis-py finds no other.",
}

// MasterNames returns the names under which the Sentinels list the master.
func (s *Settings) MasterNames() []string {
	if i := s.find(masterNamesSetting.names[0]); i >= 0 {
		return strings.Fields(s.texts[i])
	}
	return strings.Fields(masterNamesSetting.initial) // the level is too low to set them
}

func masterNamesForm(text string) (value, problem string) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == ',' }) {
		return "", "names must be in printable ASCII, with spaces and no commas between them"
	}
	var names []string
	for name := range strings.FieldsSeq(text) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return "", "at least one name is needed"
	}
	return strings.Join(names, " "), ""
}
