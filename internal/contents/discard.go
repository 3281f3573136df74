package contents

import "github.com/latchkey-kv/latchkey/internal/logical"

// Discard is a Visitor that does nothing. Embed it to see only some parts.
var Discard Visitor = discard{}

type discard struct{}

func (discard) Text(string)                                {}
func (discard) ListElement(string)                         {}
func (discard) SetMember(string)                           {}
func (discard) HashField(_, _ string)                      {}
func (discard) TimedHashField(_, _ string, _ logical.Unix) {}
func (discard) ScoredMember(string, float64)               {}
func (discard) StreamEntry(ID, []string)                   {}
func (discard) StreamCounters(Counters)                    {}
func (discard) StreamGroup(Group)                          {}
func (discard) StreamConsumer(Consumer)                    {}
func (discard) StreamPending(Pending)                      {}
func (discard) StreamReleased(Released)                    {}
func (discard) StreamReceipt(Receipt)                      {}
func (discard) StreamProducers(Producers)                  {}
