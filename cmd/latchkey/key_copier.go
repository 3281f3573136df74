package main

import (
	"time"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/contents"
)

// keyCopier is a backup.Visitor that copies records, in order to join backups or to split one.
type keyCopier struct {
	contents.Visitor
	// route says where a key goes, and how much later its deadlines are there.
	route func(backup.Key) (*backup.Chunker, time.Duration)
	// others each get the records that are of no key.
	others []*backup.Chunker
}

func (c *keyCopier) Key(key backup.Key) {
	to, later := c.route(key)
	key.Deadline = contents.MoveDeadline(key.Deadline, later.Milliseconds())
	to.Key(key)
	c.Visitor = contents.MovingDeadlines(to, later.Milliseconds())
}

func (c *keyCopier) Token(last int64) {
	for _, to := range c.others {
		to.Token(last)
	}
}

func (c *keyCopier) Script(source string, loaded bool) {
	for _, to := range c.others {
		to.Script(source, loaded)
	}
}

func (c *keyCopier) Library(source string) {
	for _, to := range c.others {
		to.Library(source)
	}
}
