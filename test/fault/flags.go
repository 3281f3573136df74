package fault

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Flags are those that the commands of both drivers have, for package kong.
type Flags struct {
	Seed           *uint64       `help:"The first round's seed. Each later round has the next. By default it is random."`
	Nodes          int           `help:"How many nodes found each cluster. By default an odd seed has 3 and an even one 5."`
	Pace           time.Duration `default:"${pace}" help:"The clients' unit of thinking time. Less is more load."`
	DefaultTimeout bool          `help:"Leave the nodes their default request timeout in every round, not just in half."`
	Faults         []string      `help:"Inject only these, of: ${faults}."`
	Workloads      []string      `help:"Run only these, of: ${workloads}."`
	Plant          []string      `help:"Build each of these bugs into the node in turn, and expect it to be caught within the duration: all, or some of ${plants}."`
	Dir            string        `default:"${dir}" type:"path" help:"Where a round that fails leaves its evidence."`
	KeepGoing      bool          `help:"Go on after a round that fails."`
	Verbose        bool          `help:"Count each round's faults and checks by kind."`

	// Shards is set by the simulation's command.
	Shards int `kong:"-"`
}

// FlagVars returns the values of the variables in the tags of Flags.
func FlagVars(isSimulated bool, pace time.Duration, dir string) map[string]string {
	return map[string]string{
		"pace": pace.String(), "dir": dir,
		"faults":    strings.Join(faultNames(isSimulated, isSimulated), ", "),
		"workloads": strings.Join(workloadNames(), ", "),
		"plants":    strings.Join(plantNames(isSimulated), ", "),
	}
}

// Check refuses values that make no round, and draws a seed if none was given.
func (f *Flags) Check(isSimulated bool) error {
	switch {
	case f.Pace < time.Millisecond || f.Pace > time.Second:
		return errors.New("--pace must be from 1ms to 1s")
	case !slices.Contains([]int{0, 3, 5, 7}, f.Nodes):
		return errors.New("--nodes must be 3, 5 or 7")
	}
	if f.Seed == nil {
		f.Seed = new(rand.Uint64N(1_000_000))
	}
	if slices.Contains(f.Plant, "all") {
		f.Plant = plantNames(isSimulated)
	}
	return errors.Join(f.NewRound(0, 0).checkNames(isSimulated), allKnown("bug to plant", f.Plant, plantNames(isSimulated)))
}

// NewRound returns the round of a seed.
func (f *Flags) NewRound(seed uint64, duration time.Duration) Round {
	round := Round{
		Seed: seed, Nodes: f.Nodes, Shards: f.Shards, Duration: duration, Pace: f.Pace,
		Faults: f.Faults, Workloads: f.Workloads, DefaultTimeout: f.DefaultTimeout, Dir: f.Dir,
	}
	if round.Nodes == 0 {
		round.Nodes = 5 - 2*int(seed%2)
	}
	return round
}

// Plants returns those that are asked for.
func (f *Flags) Plants() []Plant {
	return slices.DeleteFunc(slices.Clone(Plants), func(p Plant) bool { return !slices.Contains(f.Plant, p.Name) })
}
