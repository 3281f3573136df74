package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

// problems says in words what is wrong with each member, and then with the cluster.
func problems(members []member, hasMajority bool) []string {
	all := []string{}
	for _, m := range members {
		for _, problem := range m.problems(hasMajority) {
			all = append(all, m.id+": "+problem)
		}
	}
	answering := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.err != nil })
	if slices.ContainsFunc(answering, member.isBusy) {
		all = append(all, "a slow command is being applied, and others wait for it: SLOWLOG GET will show it once it has ended")
	}
	if len(answering) == 0 {
		return all
	}
	latest := slices.MaxFunc(answering, func(a, b member) int {
		return cmp.Compare(a.number("raft_applied_index"), b.number("raft_applied_index"))
	})
	if latest.number("import_following") == 1 {
		all = append(all, "writes are being refused with READONLY: 'latchkey import --follow' keeps the keys in step with a Redis. End it to write")
	}
	if keys, limit := latest.number("used_memory_dataset"), latest.number("maxmemory_effective"); latest.number("maxmemory_refusing") == 1 {
		all = append(all, fmt.Sprintf("writes that add data are being refused with OOM: the keys take %s, and maxmemory is %s. Delete some, or raise it",
			shortSize(keys), shortSize(limit)))
	}
	if locks, limit := latest.number("used_memory_locks"), latest.number("maxmemory_locks"); limits.IsPastMaxMemory(locks, limit) {
		all = append(all, fmt.Sprintf("new grants and waits are being refused with OOM: the locks take all of the %s that they may. Release some", shortSize(limit)))
	}
	return all
}

func (n *node) problems(hasMajority bool) (all []string) {
	if n.err != nil {
		return []string{fmt.Sprintf("it is down, or cannot be reached from here (%v)", n.err)}
	}
	if hasMajority && n.info["master_link_status"] == "down" {
		all = append(all, "it is refusing writes and reads: it is cut off from the leader, is still catching up, or its disk has stalled")
	}
	if free := n.reported("disk_free_bytes"); free != nil && *free < limits.DiskReserve(n.number("used_memory_dataset")) {
		all = append(all, fmt.Sprintf("its disk is nearly full, with %s left. It exits if its log fills the disk", shortSize(*free)))
	}
	return all
}
