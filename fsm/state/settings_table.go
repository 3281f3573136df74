package state

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// setting is one name that CONFIG knows. docs/settings.md is made from these.
type setting struct {
	names   []string // the name, and any older ones
	initial string
	form    settingForm
	effect  settingEffect
	about   string
	// field, if set, is where the value is kept as a number too.
	field func(*Settings) *int64

	// since is the first level at which the setting is like this, and earlier is what
	// it was before, if it was there at all.
	since   level.Level
	earlier []setting
}

// from returns s as a setting that a level brings, in place of an earlier one if given.
func (s setting) from(since level.Level, earlier ...setting) setting {
	s.since, s.earlier = since, earlier
	return s
}

// settingsAt returns some settings as a level has them.
func settingsAt(l level.Level, settings []setting) (table []setting) {
	for _, s := range settings {
		if s.since <= l {
			table = append(table, s)
		} else {
			table = append(table, settingsAt(l, s.earlier)...)
		}
	}
	return table
}

type settingEffect int

const (
	takesEffect    settingEffect = iota
	namesEncodings               // changes only the answer of OBJECT ENCODING
	noEffect
	isFixed
)

// NotifySetting chooses the keyspace events.
const NotifySetting = "notify-keyspace-events"

// MaxClientsSetting is the one setting whose value each node gives for itself.
const MaxClientsSetting = "maxclients"

// ClusterSetting is the setting that says whether the cluster is a shard.
const ClusterSetting = "cluster-enabled"

// A snapshot has the changed settings in this order, so those of a released level must keep it.
var settingTable = slices.Concat(
	[]setting{
		numeric("maxmemory", 0, sizeIn(0, math.MaxInt64), func(s *Settings) *int64 { return &s.MaxMemory },
			"Once the keys take more than this, some are evicted, or else writes that could add to them get `OOM`. "+
				"0 is a third of the smallest member's memory limit, or at level 1 no limit."),
		policySetting,
		clientMemorySetting,
		numeric("proto-max-bulk-len", limits.StringBytes, sizeIn(limits.MiB, limits.StringBytes),
			func(s *Settings) *int64 { return &s.MaxStringBytes },
			"The longest argument, and the longest that a string may grow. From 1 MiB up to the default."),
		numeric("client-query-buffer-limit", limits.RequestBytes, sizeIn(limits.MiB, limits.RequestBytes),
			func(s *Settings) *int64 { return &s.MaxRequestBytes },
			"The largest request. From 1 MiB up to the default."),
		numeric("slowlog-log-slower-than", 10_000, integerIn(-1, math.MaxInt64), func(s *Settings) *int64 { return &s.SlowLogMicros },
			"The microseconds from which a command enters its node's `SLOWLOG`. -1 turns that off."),
		numeric("slowlog-max-len", 128, anyCount, func(s *Settings) *int64 { return &s.SlowLogLen },
			"How many entries each node's `SLOWLOG` keeps."),
		numeric("hll-sparse-max-bytes", 3000, anySize, func(s *Settings) *int64 { return &s.MaxSparseBytes },
			"The size past which a HyperLogLog changes to its dense form, of 12 KiB."),
		numeric("stream-node-max-entries", datastructs.StreamBlockLen, anyCount, func(s *Settings) *int64 { return &s.streamNodeEntries },
			"How many entries go in a block of a stream, which is what trimming with `~` removes. 0, or more than the default, acts as the default."),
		numeric("script-budget", limits.ScriptBudget, integerIn(1, limits.MaxScriptBudget), func(s *Settings) *int64 { return &s.ScriptBudget },
			"The millions of instructions after which a [script](scripts.md#limits) is stopped and undone. Other clients wait while it runs.").from(2),
		numeric("lock-history-length", 100_000, anyCount, func(s *Settings) *int64 { return &s.LockHistoryLen },
			"How many grants and endings the [history of locks](locks.md#history) keeps, within [its share of memory](limits.md#shares-of-the-memory-limit).").from(2),
		masterNamesSetting.from(2),
		numeric("tracking-table-max-keys", limits.TrackedKeys, anyCount, func(s *Settings) *int64 { return &s.TrackedKeys },
			"The most keys that each node tracks for its clients' caches. Others are then invalidated early. "+
				"0 leaves only the [limit on their memory](limits.md#shares-of-the-memory-limit).").from(2),
		percentilesSetting.from(2),
		{names: []string{NotifySetting}, form: notifyForm,
			about: "The keyspace events to publish, in Redis's letters. `m` is refused: a read publishes nothing."},
	},
	alike(namesEncodings, "512", anyCount, "hash-max-listpack-entries hash-max-ziplist-entries", "set-max-intset-entries"),
	alike(namesEncodings, "128", anyCount, "set-max-listpack-entries", "zset-max-listpack-entries zset-max-ziplist-entries"),
	alike(namesEncodings, "64", anySize, "hash-max-listpack-value hash-max-ziplist-value", "zset-max-listpack-value zset-max-ziplist-value"),
	alike(namesEncodings, "64", anyCount, "set-max-listpack-value"),
	alike(namesEncodings, "-2", integerIn(math.MinInt32, math.MaxInt32), "list-max-listpack-size list-max-ziplist-size"),

	alike(noEffect, "", saveForm, "save"),
	alike(noEffect, "always", oneOf("everysec", "always", "no"), "appendfsync"),
	alike(noEffect, "notice", oneOf("debug", "verbose", "notice", "warning", "nothing"), "loglevel"),
	alike(noEffect, "yes", oneOf("no", "yes", "clients"), "sanitize-dump-payload"),
	alike(noEffect, "yes", yesOrNo, "appendonly", "activerehashing", "aof-load-truncated", "aof-rewrite-incremental-fsync",
		"aof-use-rdb-preamble", "dynamic-hz", "jemalloc-bg-thread"),
	[]setting{{names: []string{"latency-tracking"}, initial: "yes", form: yesOrNo, field: func(s *Settings) *int64 { return &s.latencyTracking },
		about: "Whether each node keeps the times of its commands for `LATENCY HISTOGRAM` and `INFO latencystats`."}},
	alike(noEffect, "yes", yesOrNo, "lazyfree-lazy-eviction",
		"lazyfree-lazy-expire", "lazyfree-lazy-server-del", "lazyfree-lazy-user-del", "lazyfree-lazy-user-flush",
		"rdb-save-incremental-fsync", "rdbcompression", "repl-diskless-sync", "replica-lazy-flush slave-lazy-flush",
		"replica-read-only slave-read-only", "stop-writes-on-bgsave-error"),
	alike(noEffect, "no", yesOrNo, "activedefrag", "aof-timestamp-enabled", "no-appendfsync-on-rewrite"),
	alike(noEffect, "0", anyCount, "list-compress-depth"),
	[]setting{numeric("latency-monitor-threshold", 0, anyCount, func(s *Settings) *int64 { return &s.LatencyMillis },
		"The milliseconds from which an event enters its node's [`LATENCY LATEST`](monitoring.md#find-what-is-slow). 0 turns that off.")},
	alike(noEffect, "1", anyCount, "active-expire-effort"),
	[]setting{decaySetting, samplesSetting},
	alike(noEffect, "5", anyCount, "repl-diskless-sync-delay"),
	alike(noEffect, "10", anyCount, "hz"),
	[]setting{logFactorSetting},
	alike(noEffect, "10", anyCount, "maxmemory-eviction-tenacity", "repl-ping-replica-period repl-ping-slave-period"),
	alike(noEffect, "60", anyCount, "repl-timeout"),
	alike(noEffect, "100", anyCount, "auto-aof-rewrite-percentage"),
	[]setting{
		numeric("tcp-keepalive", 300, anyCount, func(s *Settings) *int64 { return &s.KeepAliveSeconds },
			"The seconds of silence after which a client's host is probed. If it does not answer, the connection is closed after about as long again. "+
				"0 turns that off. Whatever the value, a blocked client or a subscriber is found dead within 15 s."),
	},
	alike(noEffect, "5000", anyCount, "busy-reply-threshold lua-time-limit"),
	alike(noEffect, "4096", anySize, "stream-node-max-bytes"),
	alike(noEffect, "1048576", anySize, "repl-backlog-size"),
	alike(noEffect, "67108864", anySize, "auto-aof-rewrite-min-size"),

	[]setting{
		fixed("databases", strconv.Itoa(limits.Databases), "the number of databases is part of the data format"),
		fixed(MaxClientsSetting, strconv.Itoa(limits.Connections), "each node lowers it to what its limits on open files and memory allow"),
		fixed("timeout", "0", "idle connections are not closed"),
		fixed(ClusterSetting, "no", "it becomes yes when latchkey shard init or add makes the cluster a shard"),
		fixed("min-replicas-to-write min-slaves-to-write", "0", "every write waits for a majority of the nodes"),
	},
)

// refusedSettings are Redis's, and have no value here that could be read.
var refusedSettings = []struct{ name, reason string }{
	{"requirepass", "start the nodes with --password-file"},
	{"bind", "start the node with --listen"},
	{"port", "start the node with --listen"},
	{"dir", "start the node with --dir"},
	{"client-output-buffer-limit", "the limits on unread replies are built in"},
}

func numeric(name string, initial int64, form settingForm, field func(*Settings) *int64, about string) setting {
	return setting{names: []string{name}, initial: strconv.FormatInt(initial, 10), form: form, field: field, about: about}
}

// alike returns settings that are alike. A setting with several names has spaces between them.
func alike(effect settingEffect, initial string, form settingForm, each ...string) (settings []setting) {
	for _, names := range each {
		settings = append(settings, setting{names: strings.Fields(names), initial: initial, form: form, effect: effect})
	}
	return settings
}

// fixed returns a setting that can only be set to the value that it has.
func fixed(names, value, reason string) setting {
	return setting{names: strings.Fields(names), initial: value, effect: isFixed, about: reason,
		form: func(text string) (string, string) {
			if lowerKeyword(text) != value {
				return "", "only '" + value + "' is supported: " + reason
			}
			return value, ""
		}}
}

const clientMemoryName = "maxmemory-clients"

var clientMemorySetting = setting{names: []string{clientMemoryName}, initial: "0", form: sizeOrPercent,
	about: "The most that all clients' requests and replies may take on a node: a size, or a share of the node's memory limit such as `5%`. " +
		"0 is an eighth of that limit. Clients past it are slowed, and then the largest is closed.",
}.from(2, fixed(clientMemoryName, "0", "no client is ever evicted"))

func sizeOrPercent(text string) (value, problem string) {
	percent, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		return anySize(text)
	}
	if _, problem = integerIn(0, 100)(percent); problem != "" {
		return "", "percentage argument must be less or equal to 100"
	}
	return text, ""
}

// MaxClientBytes returns what maxmemory-clients means on a node with some memory.
func (s *Settings) MaxClientBytes(memory limits.Memory) int64 {
	digits, isShare := strings.CutSuffix(s.texts[s.Find(clientMemoryName)], "%")
	bytes, _ := resp.ParseInt(digits)
	if isShare {
		bytes = int64(memory) * bytes / 100
	}
	return cmp.Or(bytes, memory.Clients())
}

var masterNamesSetting = setting{
	names: []string{"sentinel-master-names"}, initial: "mymaster latchkey", form: masterNamesForm,
	about: "The names that `SENTINEL MASTERS` lists, with spaces between them. redis-py finds no other.",
}

// MasterNames returns the names under which the Sentinels list the master.
func (s *Settings) MasterNames() []string { return s.words(masterNamesSetting) }

func (s *Settings) words(of setting) []string {
	if i := s.Find(of.names[0]); i >= 0 {
		return strings.Fields(s.texts[i])
	}
	return strings.Fields(of.initial) // the level is too low to set them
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

var percentilesSetting = setting{
	names: []string{"latency-tracking-info-percentiles"}, initial: "50 99 99.9", form: percentilesForm,
	about: "The percentiles that `INFO latencystats` gives, with spaces between them.",
}

// Percentiles returns those that INFO latencystats gives, in decimal.
func (s *Settings) Percentiles() []string { return s.words(percentilesSetting) }

func percentilesForm(text string) (value, problem string) {
	words := strings.Fields(text)
	for i, word := range words {
		switch percentile, err := strconv.ParseFloat(word, 64); {
		case err != nil || math.IsNaN(percentile):
			return "", "Invalid latency-tracking-info-percentiles parameters"
		case percentile < 0 || percentile > 100:
			return "", "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
		default:
			words[i] = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(percentile, 'f', 6, 64), "0"), ".")
		}
	}
	return strings.Join(words, " "), ""
}
