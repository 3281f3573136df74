package command

import (
	"slices"
	"strings"
)

// leftOut lists the parts of Redis 8 that Latchkey does not have. A name that ends in a dot is a prefix.
var leftOut = []struct{ part, names string }{
	{"arrays", "arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring arscan arseek arset"},
	{"vector sets", "vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim"},
	{"JSON documents", "json."},
	{"search", "ft."},
	{"time series", "ts."},
	{"the probabilistic types, but for HyperLogLog", "bf. cf. cms. tdigest. topk."},
}

// leftOutError returns the error for a command of such a part, and nothing for any other. These commands have
// no rows, and the error begins like any for an unknown name, since that is how clients find that a part is missing.
func leftOutError(name string) Error {
	stem := strings.ToLower(clip(name, longestName))
	if dot := strings.IndexByte(stem, '.'); dot >= 0 {
		stem = stem[:dot+1]
	}
	for _, l := range leftOut {
		if slices.Contains(strings.Fields(l.names), stem) {
			return Errorf("ERR unknown command '%s': Latchkey does not support %s", Clip(name), l.part)
		}
	}
	return ""
}
