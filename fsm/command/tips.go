package command

// Tips tell a client of several shards where to send a command, and what to make of the replies.
// They change nothing in the server.
type Tips uint16

// The tips, which may be combined.
const (
	// RandomReply may differ between two calls on the same data. With RandomOrder only its order may.
	RandomReply Tips = 1 << iota
	RandomOrder

	// ToAllNodes and the three that follow take the place of the one shard that has the keys.
	ToAllNodes
	ToAllShards
	// ToEachSlot is split by the slots of its keys.
	ToEachSlot
	// ToSpecial needs a client that knows the command.
	ToSpecial

	// AllSucceed and those that follow say how several replies become one.
	AllSucceed
	OneSucceeds
	SumOfReplies
	LeastOfReplies
	AndOfReplies
	SpecialReplies
)

// tipNames are in the order of the bits.
var tipNames = []string{
	"nondeterministic_output", "nondeterministic_output_order",
	"request_policy:all_nodes", "request_policy:all_shards", "request_policy:multi_shard", "request_policy:special",
	"response_policy:all_succeeded", "response_policy:one_succeeded", "response_policy:agg_sum", "response_policy:agg_min",
	"response_policy:agg_logical_and", "response_policy:special",
}

// Names returns the tips as COMMAND gives them.
func (t Tips) Names() (names []string) {
	for i, name := range tipNames {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}
