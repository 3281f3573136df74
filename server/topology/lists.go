package topology

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

func hostAndPort(address string) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address) // a node has checked its own
	port, _ = strconv.Atoi(digits)
	return host, port
}

func slots(s Session, _ []string) command.Error {
	type owned struct {
		slot.Range
		members []shard.Member
	}
	var all []owned
	for _, owner := range s.Shards.Map.Present() {
		// As in Redis, a replica that is down is left out.
		members := slices.Concat(owner.Members[:1], slices.DeleteFunc(slices.Clone(owner.Members[1:]), func(m shard.Member) bool { return m.IsDown }))
		for _, r := range s.Shards.Map.SlotsOf(owner.ID) {
			all = append(all, owned{r, members})
		}
	}
	slices.SortFunc(all, func(a, b owned) int { return cmp.Compare(a.First, b.First) })
	s.Reply.Array(len(all))
	for _, r := range all {
		s.Reply.Array(2 + len(r.members))
		s.Reply.Count(int(r.First))
		s.Reply.Count(int(r.Last))
		for _, m := range r.members {
			host, port := hostAndPort(m.Address)
			s.Reply.Array(4)
			s.Reply.Bulk(host)
			s.Reply.Count(port)
			s.Reply.Bulk(m.ID)
			s.Reply.Map(0)
		}
	}
	return ""
}

func shards(s Session, _ []string) command.Error {
	present := s.Shards.Map.Present()
	s.Reply.Array(len(present))
	for _, each := range present {
		ranges := s.Shards.Map.SlotsOf(each.ID)
		s.Reply.Map(2)
		s.Reply.Field("slots").Array(2 * len(ranges))
		for _, r := range ranges {
			s.Reply.Count(int(r.First))
			s.Reply.Count(int(r.Last))
		}
		s.Reply.Field("nodes").Array(len(each.Members))
		for i, m := range each.Members {
			host, port := hostAndPort(m.Address)
			s.Reply.Map(7)
			s.Reply.Field("id").Bulk(m.ID)
			s.Reply.Field("port").Count(port)
			s.Reply.Field("ip").Bulk(host)
			s.Reply.Field("endpoint").Bulk(host)
			s.Reply.Field("role").Bulk(either(i == 0, "master", "replica"))
			s.Reply.Field("replication-offset").Count(0)
			s.Reply.Field("health").Bulk(either(m.IsDown, "fail", "online"))
		}
	}
	return ""
}

func either(isFirst bool, first, second string) string {
	if isFirst {
		return first
	}
	return second
}

func nodes(s Session, _ []string) command.Error {
	var text strings.Builder
	for _, each := range s.Shards.Map.Present() {
		for i, m := range each.Members {
			host, port := hostAndPort(m.Address)
			_, peerPort := hostAndPort(m.PeerAddress)
			isMyself := each.ID == s.Shards.Self && m.Node == s.Node
			isDown := m.IsDown && !isMyself
			flags := either(isMyself, "myself,", "") + either(i == 0, "master", "slave") + either(isDown, ",fail", "")
			fmt.Fprintf(&text, "%s %s:%d@%d %s %s 0 0 %d %s", m.ID, host, port, peerPort, flags,
				either(i == 0, "-", each.Members[0].ID), epochOf(&s.Shards.Map, each.ID), either(isDown, "disconnected", "connected"))
			if i == 0 {
				for _, r := range s.Shards.Map.SlotsOf(each.ID) {
					fmt.Fprint(&text, " ", r)
				}
			}
			text.WriteString("\n")
		}
	}
	s.Reply.Verbatim("txt", text.String())
	return ""
}

func epochOf(m *shard.Map, id shard.ID) (epoch uint64) {
	for _, run := range m.Runs {
		if run.Owner == id {
			epoch = max(epoch, run.Epoch)
		}
	}
	return epoch
}

// info never says that the cluster has failed, since each shard serves whatever becomes of the others.
func info(s Session, _ []string) command.Error {
	known, assigned, owners, members := &s.Shards.Map, 0, 0, 0
	for _, each := range known.Present() {
		count := slot.Total(known.SlotsOf(each.ID))
		assigned, owners, members = assigned+count, owners+min(count, 1), members+len(each.Members)
	}
	s.Reply.Verbatim("txt", fmt.Sprintf("cluster_state:ok\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%[1]d\r\ncluster_slots_pfail:0\r\ncluster_slots_fail:0\r\n"+
		"cluster_known_nodes:%d\r\ncluster_size:%d\r\ncluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\n",
		assigned, members, owners, known.Epoch(), epochOf(known, s.Shards.Self)))
	return ""
}
