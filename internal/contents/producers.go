package contents

import "github.com/latchkey-kv/latchkey/internal/wire"

// Producers is how a stream keeps its receipts, and what it has counted of them.
type Producers struct {
	// Seconds is how long a receipt is kept, and MaxReceipts how many are for each producer.
	Seconds, MaxReceipts int64
	// Added counts all receipts that there have been, and Duplicates the messages that they have stopped.
	Added, Duplicates int64
}

// The greatest settings of Producers. The least are 1.
const (
	MaxReceiptSeconds = 86_400
	MaxReceipts       = 10_000
)

// NoProducers is what a new stream has.
var NoProducers = Producers{Seconds: 100, MaxReceipts: 100}

// IsValid reports whether the settings are within their limits.
func (p Producers) IsValid() bool {
	return 1 <= p.Seconds && p.Seconds <= MaxReceiptSeconds && 1 <= p.MaxReceipts && p.MaxReceipts <= MaxReceipts
}

// Encode writes the fields, for snapshots and backups.
func (p Producers) Encode(e *wire.Encoder) {
	e.Int(p.Seconds)
	e.Int(p.MaxReceipts)
	e.Int(p.Added)
	e.Int(p.Duplicates)
}

// DecodeProducers reads what Encode wrote.
func DecodeProducers(d *wire.Decoder) Producers {
	return Producers{Seconds: d.Int(), MaxReceipts: d.Int(), Added: d.Int(), Duplicates: d.Int()}
}
