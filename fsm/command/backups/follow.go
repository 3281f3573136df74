package backups

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// followRows are the steps of a state.Following. Each may be repeated, or arrive after later
// ones, so a client that has lost a reply sends it again.
func followRows() []command.Spec {
	const flags = command.Write | command.Admin | command.Dangerous | command.NoScript
	return []command.Spec{
		{Name: "raft.follow", Since: 2, Arity: -2, Summary: "Keeps the keys in step with a Redis, as latchkey import --follow does."},
		command.HelpRow("raft.follow"),
		{Name: "raft.follow|begin", Arity: 6, Flags: flags | command.NotOnShard, Run: beginFollowing, Syntax: "name milliseconds restore pieces",
			Summary: "Commits a restore. Until END, or that long with no step, clients then change no key and none expires."},
		{Name: "raft.follow|recopy", Arity: 5, Flags: flags, Run: recopy, Syntax: "name restore pieces",
			Summary: "Commits another restore, and goes on following."},
		{Name: "raft.follow|apply", Arity: -5, Flags: flags | command.Grows | command.Replays, Run: applyBatch,
			Syntax:  "name position skew [db count arg [arg ...] ...]",
			Summary: "Runs a batch of the source's commands once, all or none. This clock is skew milliseconds ahead of the source's."},
		{Name: "raft.follow|renew", Arity: 3, Flags: flags | command.NoData, Run: renewFollowing, Syntax: "name",
			Summary: "Keeps an import that has nothing to apply from being taken for abandoned."},
		{Name: "raft.follow|end", Arity: -2, Flags: flags, Run: endFollowing, Syntax: "[name]",
			Summary: "Ends that import, or any, and tells whether there was one. Clients can then write, and keys expire."},
	}
}

// beginFollowing takes the place of any other import, whose tool may have been killed.
func beginFollowing(c *command.Call) {
	name, lease := operationName(c, c.Args[2]), c.Integer(c.Args[3])
	if lease < 1 || lease > limits.LeaseMillis {
		c.Fail("ERR the lease must be from 1 ms to 10 years")
	}
	if commit(c, c.Args[4], c.Args[5]) {
		keepFollowing(c, state.Following{Name: name, LeaseMillis: lease})
	}
	c.Reply.OK()
}

// recopy fails once the import has ended, since clients may then have written.
func recopy(c *command.Call) {
	f := namedFollowing(c)
	commit(c, c.Args[3], c.Args[4])
	keepFollowing(c, f)
	c.Reply.OK()
}

func applyBatch(c *command.Call) {
	position, skew, f := c.Integer(c.Args[3]), c.Integer(c.Args[4]), namedFollowing(c)
	switch {
	case position < 0 || position > f.Batches:
		c.Failf("ERR the import has %d batches, and cannot take one at %d", f.Batches, position)
	case skew < -mostSkewMillis || skew > mostSkewMillis:
		c.Fail("ERR the clocks differ by more than a century")
	case position == f.Batches:
		sourceTime := *c.At
		sourceTime.Offset -= logical.Offset(skew)
		replayAll(c, c.Options(5), &sourceTime)
		f.Batches++
	}
	keepFollowing(c, f)
	c.Reply.OK()
}

const mostSkewMillis = 10 * limits.LeaseMillis

// replayAll leaves nothing if any command fails. A source sends only the commands that have
// succeeded, so after a failure the two would differ.
func replayAll(c *command.Call, batch command.Options, at *logical.Instant) {
	libraries, replayed := c.State.Libraries.Clone(), false
	c.State.Begin()
	defer func() {
		if replayed {
			c.State.Commit()
		} else {
			c.State.Rollback()
			c.State.Libraries = libraries
		}
	}()
	reply := resp.NewWriter(resp.RESP2) // on every replica, as each must see a failure
	for batch.More() {
		db, count := c.Integer(batch.Next()), c.Integer(batch.Next())
		if db < 0 || db >= limits.Databases || count < 1 || count > int64(len(batch.Rest)) {
			c.Fail(command.ErrSyntax)
		}
		args := batch.Rest[:count:count]
		batch.Rest = batch.Rest[count:]
		if failure := replay(c, int(db), args, at, reply); failure != "" {
			code, why, _ := strings.Cut(failure, " ")
			c.Failf("%s %s (at the source's %q, in database %d)", code, why, command.Clip(strings.Join(args[:min(count, 2)], " ")), db)
		}
	}
	replayed = true
}

func replay(c *command.Call, db int, args []string, at *logical.Instant, reply *resp.Writer) (failure string) {
	spec, err := c.Table.Lookup(args)
	switch {
	case err != "":
		return string(err)
	case !spec.Has(command.Write): // such as PFCOUNT, which writes only in Redis
		return ""
	case !spec.ChangesData() && spec.Channels != command.OneChannel:
		return "ERR only changes to keys and functions, and messages, can be replayed"
	}
	reply.Truncate(0)
	child := c.Child(spec, args, reply)
	child.At, child.Keys = at, c.State.Keys.View(db, at)
	child.Run()
	if resp.ErrorCode(reply.Bytes()) == "" {
		return ""
	}
	return strings.TrimSpace(string(reply.Bytes()[1:]))
}

func renewFollowing(c *command.Call) {
	keepFollowing(c, namedFollowing(c))
	c.Reply.OK()
}

func endFollowing(c *command.Call) {
	o := c.Options(2)
	isMeant := !o.More() || o.Next() == c.State.Following().Name
	o.End()
	c.Reply.Bool01(isMeant && c.State.IsFollowing())
	if isMeant {
		c.State.SetFollowing(state.Following{})
	}
}

func namedFollowing(c *command.Call) state.Following {
	f := c.State.Following()
	if !c.State.IsFollowing() || f.Name != c.Args[2] {
		c.Fail("NOTFOLLOWING the import was ended, was replaced by another import or a restore, or was silent for too long")
	}
	return f
}

func keepFollowing(c *command.Call, f state.Following) {
	f.Deadline = c.At.Now.Add(f.LeaseMillis)
	c.State.SetFollowing(f)
}
