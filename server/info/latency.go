package info

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/stats"
)

func latencyRows() []local.Row[Session] {
	return []local.Row[Session]{
		{Spec: command.Spec{Name: "latency", Arity: -2, Summary: "Looks at how long things take on this node."}},
		{Spec: command.Spec{Name: "latency|latest", Arity: 2, Flags: local.Admin, Tips: command.RandomReply | command.ToAllNodes | command.SpecialReplies,
			Summary: "Gives the last and the longest spike of each event."}, Handle: latencyLatest},
		{Spec: command.Spec{Name: "latency|history", Arity: 3, Flags: local.Admin, Syntax: "event",
			Tips:    command.RandomReply | command.ToAllNodes | command.SpecialReplies,
			Summary: "Lists the recent spikes of an event."}, Handle: latencyHistory},
		{Spec: command.Spec{Name: "latency|graph", Arity: 3, Flags: local.Admin, Syntax: "event",
			Tips:    command.RandomReply | command.ToAllNodes | command.SpecialReplies,
			Summary: "Draws the recent spikes of an event."}, Handle: latencyGraph},
		{Spec: command.Spec{Name: "latency|doctor", Arity: 2, Flags: local.Admin, Tips: command.RandomReply | command.ToAllNodes | command.SpecialReplies,
			Summary: "Sums up the spikes, and says where to look for their causes."}, Handle: latencyDoctor},
		{Spec: command.Spec{Name: "latency|reset", Arity: -2, Flags: local.Admin, Syntax: "[event [event ...]]", Tips: command.ToAllNodes | command.SumOfReplies,
			Summary: "Forgets the spikes of some events, or of all."}, Handle: latencyReset},
		{Spec: command.Spec{Name: "latency|histogram", Arity: -2, Flags: local.Admin, Syntax: "[command [command ...]]",
			Tips:    command.RandomReply | command.ToAllNodes | command.SpecialReplies,
			Summary: "Counts the calls of some commands, or of all, by how long they took."}, Handle: latencyHistogram},
		{Spec: command.HelpRow("latency")},
	}
}

func latencyLatest(c Session, _ []string) command.Error {
	all := c.Stats.Latency.All()
	c.Reply.Array(len(all))
	for _, spikes := range all {
		last := spikes.Recent[len(spikes.Recent)-1]
		c.Reply.Array(4)
		c.Reply.Bulk(spikes.Event)
		c.Reply.Int(last.Second)
		c.Reply.Int(last.Millis)
		c.Reply.Int(spikes.MaxMillis)
	}
	return ""
}

func (s *Sources) spikesOf(event string) stats.Spikes {
	for _, spikes := range s.Stats.Latency.All() {
		if spikes.Event == event {
			return spikes
		}
	}
	return stats.Spikes{}
}

func latencyHistory(c Session, args []string) command.Error {
	recent := c.spikesOf(args[2]).Recent
	c.Reply.Array(len(recent))
	for _, spike := range recent {
		c.Reply.Array(2)
		c.Reply.Int(spike.Second)
		c.Reply.Int(spike.Millis)
	}
	return ""
}

func byMillis(a, b stats.Spike) int { return cmp.Compare(a.Millis, b.Millis) }

func ageOf(spike stats.Spike) time.Duration {
	return time.Since(time.Unix(spike.Second, 0)).Truncate(time.Second)
}

// latencyGraph draws a bar for each spike, oldest first.
func latencyGraph(c Session, args []string) command.Error {
	const widestBar = 50
	spikes := c.spikesOf(args[2])
	if len(spikes.Recent) == 0 {
		return command.Errorf("ERR No samples available for event '%.128s'", args[2])
	}
	high, low := slices.MaxFunc(spikes.Recent, byMillis).Millis, slices.MinFunc(spikes.Recent, byMillis).Millis
	var graph strings.Builder
	fmt.Fprintf(&graph, "%s - high %d ms, low %d ms (all time high %d ms)\n", spikes.Event, high, low, spikes.MaxMillis)
	for _, spike := range spikes.Recent {
		fmt.Fprintf(&graph, "%12v ago %7d ms %s\n", ageOf(spike), spike.Millis, strings.Repeat("#", int(max(spike.Millis*widestBar/high, 1))))
	}
	c.Reply.Verbatim("txt", graph.String())
	return ""
}

var adviceOn = map[string]string{
	stats.EventCommand:     "SLOWLOG GET names the commands. A slow write holds up every node.",
	stats.EventFastCommand: "These commands do little work, so the node may be short of CPU or memory, or the values very large.",
	stats.EventClusterWait: "If commands were slow at the same times, they were waited for. Else look for an election, a slow disk or a slow network.",
}

func latencyDoctor(c Session, _ []string) command.Error {
	var text strings.Builder
	all, threshold := c.Stats.Latency.All(), c.Settings.Get().LatencyMillis
	switch {
	case threshold == 0:
		text.WriteString("Latency monitoring is off. Turn it on with CONFIG SET latency-monitor-threshold MILLISECONDS.\n")
	case len(all) == 0:
		fmt.Fprintf(&text, "Nothing has taken %d ms or more on this node.\n", threshold)
	}
	for _, spikes := range all {
		var sum int64
		for _, spike := range spikes.Recent {
			sum += spike.Millis
		}
		count := len(spikes.Recent)
		fmt.Fprintf(&text, "%s: recent spikes %d, average %d ms, all time high %d ms, last %v ago.\n  %s\n",
			spikes.Event, count, sum/int64(count), spikes.MaxMillis, ageOf(spikes.Recent[count-1]), adviceOn[spikes.Event])
	}
	c.Reply.Verbatim("txt", text.String())
	return ""
}

func latencyReset(c Session, args []string) command.Error {
	c.Reply.Count(c.Stats.Latency.Reset(args[2:]))
	return ""
}

// commandTimes is the times of a command that has any.
type commandTimes struct {
	name string
	stats.Times
}

// timesOf returns the times of some commands and of their subcommands, or with none named of all.
func (s *Sources) timesOf(commands []string) (all []commandTimes) {
	wanted := map[string]bool{}
	for _, arg := range commands {
		if name := strings.ToLower(command.Clip(arg)); s.Stats.Commands[name] != nil {
			wanted[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Stats.Commands)) {
		if parent, _, _ := strings.Cut(name, "|"); len(commands) > 0 && !wanted[name] && !wanted[parent] {
			continue
		}
		if times := s.Stats.Commands[name].Times(); times.Count > 0 {
			all = append(all, commandTimes{name, times})
		}
	}
	return all
}

func latencyHistogram(c Session, args []string) command.Error {
	all := c.timesOf(args[2:])
	c.Reply.Map(len(all))
	for _, times := range all {
		var pairs []int64
		for micros, calls := range times.ByDoubling() {
			pairs = append(pairs, micros, calls)
		}
		c.Reply.Field(times.name).Map(2)
		c.Reply.Field("calls").Int(times.Count)
		c.Reply.Field("histogram_usec").Map(len(pairs) / 2)
		for _, number := range pairs {
			c.Reply.Int(number)
		}
	}
	return ""
}

func (s *Sources) latencySection(r *report) {
	settings := s.Settings.Get()
	if !settings.TracksLatency() {
		return
	}
	for _, times := range s.timesOf(nil) {
		var fields []string
		for _, percentile := range settings.Percentiles() {
			percent, _ := strconv.ParseFloat(percentile, 64)
			fields = append(fields, fmt.Sprintf("p%s=%.3f", percentile, times.Percentile(percent)))
		}
		r.text("latency_percentiles_usec_"+times.name, strings.Join(fields, ","))
	}
}
