package monitor

import (
	"cmp"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// shards is this shard's map, and its own moves. It knows nothing of the others' health.
type shards struct {
	Self shard.ID `json:"self"`
	// All is in order of their first slots, with those that have none at the end.
	All []shardRow `json:"all"`
	// Move is nil unless the shard is giving slots away.
	Move *move `json:"move"`
	// Sources are the shards that are part of the way through sending it some slots.
	Sources []shard.ID `json:"sources"`
	Failure string     `json:"failure"`
}

type shardRow struct {
	ID shard.ID `json:"id"`
	// Nodes has addresses, the master's first.
	Nodes  []string `json:"nodes"`
	Slots  int      `json:"slots"`
	Ranges []string `json:"ranges"`

	first slot.Slot
}

type move struct {
	To shard.ID `json:"to"`
	// Slots counts those that have yet to go, the frozen ones too.
	Slots  int `json:"slots"`
	Frozen int `json:"frozen"`
}

// shardsOf returns nil unless the cluster is a shard.
func shardsOf(s *shard.State) *shards {
	if s == nil {
		return nil
	}
	shown := &shards{Self: s.Self, All: []shardRow{}, Sources: []shard.ID{}, Failure: s.Failure}
	for _, each := range s.Map.Present() {
		shown.All = append(shown.All, rowOf(each, s.Map.SlotsOf(each.ID)))
	}
	slices.SortStableFunc(shown.All, func(a, b shardRow) int { return cmp.Compare(a.first, b.first) })
	if to, ordered, frozen := s.Leaving(); ordered+frozen > 0 {
		shown.Move = &move{To: to, Slots: ordered + frozen, Frozen: frozen}
	}
	for _, arrival := range s.Arrivals {
		if arrival.Decision == shard.Undecided {
			shown.Sources = append(shown.Sources, arrival.From)
		}
	}
	return shown
}

func rowOf(s shard.Shard, ranges []slot.Range) shardRow {
	row := shardRow{ID: s.ID, Slots: slot.Total(ranges), Ranges: []string{}, first: slot.Count}
	for _, m := range s.Members {
		row.Nodes = append(row.Nodes, m.Address)
	}
	for _, r := range ranges {
		row.Ranges, row.first = append(row.Ranges, r.String()), min(row.first, r.First)
	}
	return row
}

func collectShards(out scrape, s *shard.State) {
	if s == nil {
		return
	}
	_, ordered, frozen := s.Leaving()
	out.add("shard_info", "Is 1, and names the node's shard.", 1, "shard", string(s.Self), "deployment", s.Map.Deployment)
	out.add("shards", "Shards on this one's map.", float64(len(s.Map.Present())))
	out.add("shard_slots", "Slots that this shard has.", float64(slot.Total(s.Map.SlotsOf(s.Self))))
	out.add("shard_slots_leaving", "Slots that this shard has yet to give away, the frozen ones too.", float64(ordered+frozen))
	out.add("shard_slots_frozen", "Slots whose commands wait for a move.", float64(frozen))
	out.add("shard_moves_total", "Times that this shard has frozen some slots to give them away.", float64(s.Moves))
	out.add("shard_move_failed", "Whether the target refused this shard's last move.", truth(s.Failure != ""))
}
