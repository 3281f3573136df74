package backups

import (
	"math"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// commitAll is a command of its own, so that a user who may restore data need not be able to replace the users.
func commitAll(c *command.Call) {
	switch pieces, s := c.Integer(c.Args[3]), namedRestore(c, c.Args[2]); {
	case pieces == s.Pieces && s.Committed:
	case pieces != s.Pieces || len(s.Unfinished) == 0 || s.Mode == state.RestoreOneKey:
		c.Fail("ERR the restore is not complete")
	case s.Mode == state.RestoreIfEmpty && !isEmpty(c):
		c.Fail(errNotEmpty)
	default:
		swapInWithSetup(c, s)
		s.Committed, s.Unfinished = true, nil
		s.Clear(c.State.Seed)
	}
	c.Reply.OK()
}

func swapInWithSetup(c *command.Call, s *state.Restore) {
	setup, err := backup.DecodeSetup([]byte(strings.Join(s.Unfinished, "")))
	if err != nil {
		c.Failf("%s: %v", command.ErrBadData, err)
	}
	settings, err := c.State.SettingsOf(setup.Settings)
	c.FailOn(err)
	feeds := feedsOf(c, setup.Feeds)
	c.AdoptUsers(usersOf(c.State.Users, setup.Users)) // the last step that can fail
	c.State.Configure(settings)
	c.State.Keys.ReplaceWithFeeds(s.Keys, feeds)
	swapInTheRest(c, s)
}

// usersOf changes the users that there are, so that the clients of those that stay are still logged in.
func usersOf(users *acl.Users, wanted []backup.User) (*acl.Users, error) {
	isWanted := map[string]bool{}
	for _, user := range wanted {
		isWanted[user.Name] = true
	}
	var others []string
	for _, user := range users.All() {
		if !isWanted[user.Name] {
			others = append(others, user.Name)
		}
	}
	users, err := users.Without(others)
	for i := 0; i < len(wanted) && err == nil; i++ {
		rules := []string{"reset"}
		for _, rule := range wanted[i].Rules {
			rules = append(rules, strings.Clone(rule))
		}
		users, err = users.Set(wanted[i].Name, rules)
	}
	return users, err
}

// feedsOf fails the call unless FEED.CREATE could have made each.
func feedsOf(c *command.Call, wanted []backup.Feed) keyspace.FeedSet {
	if len(wanted) > limits.Feeds {
		c.Failf("ERR the backup has %d feeds, and a cluster may have %d", len(wanted), limits.Feeds)
	}
	list := make([]keyspace.Feed, len(wanted))
	for i, f := range wanted {
		if max(len(f.Stream), len(f.Prefix)) > limits.FeedTextBytes || f.MaxLen < 1 || f.Seq < 0 || f.Seq > math.MaxInt64/2 {
			c.Failf("%s: a feed's options are out of range", command.ErrBadData)
		}
		if own, fitsShard := f.Slot(); c.State.Shards != nil && (!fitsShard || !c.State.Shards.Serves(own)) {
			c.Failf("ERR the feed '%s' is not this shard's", command.Clip(f.Stream))
		}
		list[i] = keyspace.Feed{DB: f.DB, Stream: strings.Clone(f.Stream), Prefix: strings.Clone(f.Prefix), MaxLen: f.MaxLen, HasValues: f.HasValues, Seq: f.Seq}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(f.Events))) {
			known := slices.Index(keyspace.KeyEvents, keyspace.Event(name))
			if known < 0 {
				c.Failf("ERR a feed of the backup has the event '%s', which there is not here", command.Clip(name))
			}
			list[i].Events = append(list[i].Events, keyspace.KeyEvents[known])
		}
	}
	set, err := keyspace.NewFeedSet(list)
	c.FailOn(err)
	return set
}

// noteBackup never lets the time go back, or lie in the future, where it would silence an alert.
func noteBackup(c *command.Call) {
	taken := logical.Unix(c.AtLeast(1, c.Args[1], "ERR the time must be in Unix milliseconds"))
	c.State.LastBackup = max(c.State.LastBackup, min(taken, c.UnixNow()))
	c.Reply.OK()
}
