package daemon

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/subosito/gotenv"
)

// envFile is the path of a file of variables. Flags and real variables outrank it.
type envFile string

// BeforeReset is called by kong before it looks at the environment.
func (envFile) BeforeReset(ctx *kong.Context, trace *kong.Path) error {
	path := string(ctx.FlagValue(trace.Flag).(envFile))
	settings, err := gotenv.Read(path)
	if err != nil {
		return fmt.Errorf("--env-file %s: %w", path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		variable := strings.ToUpper(name)
		if !slices.ContainsFunc(ctx.Flags(), func(flag *kong.Flag) bool { return slices.Contains(flag.Envs, variable) }) {
			return fmt.Errorf("--env-file %s: %q is not a setting: see --help for their names", path, name)
		}
		if variable == "LATCHKEY_MAX_LEVEL" && settings[name] == "" { // to take it for unset could not be undone
			return fmt.Errorf("--env-file %s: %s is empty: give the level to hold the cluster at, or remove the line", path, name)
		}
		if _, isSet := os.LookupEnv(variable); !isSet && settings[name] != "" {
			if err := os.Setenv(variable, settings[name]); err != nil {
				return fmt.Errorf("--env-file %s: %s: %w", path, name, err)
			}
		}
	}
	return nil
}
