package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/state"
)

// shardSetup is what belongs to one shard and should be the same on all. Its keys are such as `user "app"`.
type shardSetup map[string]string

func readSetup(ctx context.Context, nodes *failover) (shardSetup, error) {
	setup := shardSetup{}
	users, err := nodes.do(ctx, "ACL", "LIST")
	if err != nil {
		return nil, err
	}
	lines, _ := users.StringSlice()
	for _, line := range lines {
		name, rules, _ := strings.Cut(strings.TrimPrefix(line, "user "), " ")
		setup[fmt.Sprintf("user %q", name)] = rules
	}

	settings, err := nodes.do(ctx, "CONFIG", "GET", "*")
	if err != nil {
		return nil, err
	}
	for name, value := range fieldsOf(settings.Val()) {
		// Each node lowers the first to what its descriptors allow, and a cluster is compared before it becomes a shard.
		if name != state.MaxClientsSetting && name != state.ClusterSetting {
			setup[fmt.Sprint("setting ", name)] = fmt.Sprint(value)
		}
	}

	functions, err := nodes.do(ctx, "FUNCTION", "LIST", "WITHCODE")
	if err != nil {
		return nil, err
	}
	libraries, _ := functions.Slice()
	for _, library := range libraries {
		fields := fieldsOf(library)
		setup[fmt.Sprintf("function library %q", fields["library_name"])] = fmt.Sprint(fields["library_code"])
	}
	return setup, nil
}

// differencesFrom shows no values, which may be long or secret.
func (s shardSetup) differencesFrom(model shardSetup) []string {
	both := maps.Clone(s)
	maps.Copy(both, model)
	differences := []string{}
	for _, name := range slices.Sorted(maps.Keys(both)) {
		value, isHere := s[name]
		switch modelValue, isInModel := model[name]; {
		case !isHere:
			differences = append(differences, name+" is missing")
		case !isInModel:
			differences = append(differences, name+" is extra")
		case value != modelValue:
			differences = append(differences, name+" differs")
		}
	}
	return differences
}

// compareSetups returns how each shard that answers differs from the first that does, and the same in words.
func compareSetups(ctx context.Context, shards []*shardView) (differences [][]string, warnings []string) {
	differences = make([][]string, len(shards))
	var model shardSetup
	var modelID string
	for i, s := range shards {
		if s.err != nil {
			continue
		}
		setup, err := readSetup(ctx, s.nodes)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("cannot compare the users, settings and functions of shard %s: %v", shortID(s.ID), err))
			continue
		}
		if model == nil {
			model, modelID = setup, shortID(s.ID)
		}
		if differences[i] = setup.differencesFrom(model); len(differences[i]) > 0 {
			warnings = append(warnings, fmt.Sprintf("shard %s is unlike shard %s: %s", shortID(s.ID), modelID, strings.Join(differences[i], ", ")))
		}
	}
	return differences, warnings
}
