package backup

import (
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Setup is what operators have given a cluster besides its data.
type Setup struct {
	Users []User
	// Settings has those that differ from their defaults.
	Settings []Setting
	Feeds    []Feed
}

// User has the rules that make it of a new one. Its passwords are hashes.
type User struct {
	Name  string
	Rules []string
}

// Setting is as CONFIG SET takes it.
type Setting struct{ Name, Value string }

// Feed is the options of FEED.CREATE, and the number of the feed's last entry.
type Feed struct {
	DB             int
	Stream, Prefix string
	Events         []string
	MaxLen         int64
	HasValues      bool
	Seq            int64
}

// Slot returns the slot of the feed's stream, and whether a shard can have the feed: all
// the keys that it covers must be in that slot.
func (f Feed) Slot() (_ slot.Slot, fitsShard bool) {
	own := slot.Of(f.Stream)
	return own, f.DB == 0 && slot.Tag(f.Prefix) != "" && slot.Of(f.Prefix) == own
}

// MostFeeds bounds the feeds of a Setup. One of many shards has more than a cluster can take.
const MostFeeds = 1024 * limits.Feeds

// Encode writes the version, and then three lists, each a count and its items' fields in order.
func (s *Setup) Encode() []byte {
	e := new(wire.Encoder)
	e.Uint(setupVersion)
	e.Count(len(s.Users))
	for _, user := range s.Users {
		e.Text(user.Name)
		encodeTexts(e, user.Rules)
	}
	e.Count(len(s.Settings))
	for _, setting := range s.Settings {
		e.Text(setting.Name)
		e.Text(setting.Value)
	}
	e.Count(len(s.Feeds))
	for _, feed := range s.Feeds {
		e.Uint(uint64(feed.DB))
		e.Text(feed.Stream)
		e.Text(feed.Prefix)
		encodeTexts(e, feed.Events)
		e.Int(feed.MaxLen)
		e.Bool(feed.HasValues)
		e.Int(feed.Seq)
	}
	return e.Encoded()
}

func encodeTexts(e *wire.Encoder, texts []string) {
	e.Count(len(texts))
	for _, text := range texts {
		e.Text(text)
	}
}

// DecodeSetup checks only the form. The texts share the memory of data.
func DecodeSetup(data []byte) (*Setup, error) {
	const mostTexts = 2 * limits.UserRules // which is also far more than there are events or settings
	d := wire.NewDecoder(data)
	d.Version("the backup", setupVersion)
	s := &Setup{
		Users: decodeList(d, limits.Users, func() User {
			return User{Name: d.Text(), Rules: decodeList(d, mostTexts, d.Text)}
		}),
		Settings: decodeList(d, mostTexts, func() Setting { return Setting{Name: d.Text(), Value: d.Text()} }),
		Feeds: decodeList(d, MostFeeds, func() Feed {
			return Feed{
				DB: d.Below(limits.Databases), Stream: d.Text(), Prefix: d.Text(), Events: decodeList(d, mostTexts, d.Text),
				MaxLen: d.Int(), HasValues: d.Bool(), Seq: d.Int(),
			}
		}),
	}
	return s, d.Close()
}

func decodeList[T any](d *wire.Decoder, most int, decode func() T) (list []T) {
	for i := range d.Items() {
		if i == most {
			d.Failf("a list has more than %d items", most)
		}
		list = append(list, decode())
	}
	return list
}
