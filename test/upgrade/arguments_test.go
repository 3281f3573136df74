package upgrade

import "github.com/latchkey-kv/latchkey/test/support/harness"

// argumentTrials send what the generator does not hit on: arguments that level 2 accepts.
func (w *workload) argumentTrials() []trial {
	const valkeyHash, valkeyFunctions = "\x04\x02\x01a\xc0\x01\x01b\xc0\x02P\x00\xd8>\xf3\au\xf5:\xa8", "P\x00\x92\xb1\x95\xd1\x91-\xc5."
	return []trial{
		{"dumps of Valkey 9", func(via *harness.Node) {
			w.send(via, []string{"FUNCTION", "RESTORE", valkeyFunctions, "FLUSH"})
			w.keep(via, "default", keepReply, "2", "RESTORE", "valkey", "0", valkeyHash, "REPLACE")
		}},
		{"a delayed release", func(via *harness.Node) {
			w.keep(via, "default", keepReply, "2", "LOCK.RELEASE", "guard", "owner", "AFTER", "100000")
		}},
	}
}
