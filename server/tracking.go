package server

import (
	"cmp"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/push"
)

func init() {
	register("connection", []row{
		{command.Spec{Name: "client|tracking", Arity: -3,
			Syntax:  "(ON | OFF) [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Asks to be told when keys that this client has cached change."}, clientTracking, 0},
		{command.Spec{Name: "client|caching", Arity: 3, Syntax: "(YES | NO)",
			Summary: "Says whether the keys of the next command are to be tracked."}, clientCaching, 0},
		{command.Spec{Name: "client|getredir", Arity: 2,
			Summary: "Names the client that gets this one's invalidations."}, clientGetRedir, 0},
		{command.Spec{Name: "client|trackinginfo", Arity: 2,
			Summary: "Describes this connection's tracking."}, clientTrackingInfo, 0},
	})
}

// tracking is how a connection has asked for invalidations.
type tracking struct {
	push.Cache
	optIn, optOut bool
	prefixes      []string
	// caching makes an exception of the next command, under optIn or optOut.
	caching bool
}

// track notes the keys that a command has read.
func (c *conn) track(spec *command.Spec, args []string) {
	if !c.tracking.covers(spec) {
		return
	}
	for _, position := range spec.Keys.Positions(args) {
		c.server.tracker.Read(c.mailbox, args[position])
	}
}

// trackPart is track for a command of a transaction or a script. A script's earlier writes
// are reported only as it ends, and should not invalidate what it has read since. After very
// many reads they may, which is as if the tracker had run out of room.
func (c *conn) trackPart(part *command.Call) {
	if !c.tracking.covers(part.Spec) {
		return
	}
	read := func(key string) { c.server.tracker.Read(c.mailbox, key) }
	for _, position := range part.Spec.Keys.Positions(part.Args) {
		part.State.InTurn(read, part.Args[position])
	}
}

// covers reports whether the keys of a command are to be tracked.
func (t *tracking) covers(spec *command.Spec) bool {
	return !spec.Has(command.Write) && spec.Group != "scripting" && !t.Broadcast && (!t.optIn || t.caching) && (!t.optOut || !t.caching)
}

func (c *conn) stopTracking() {
	if c.tracking != nil {
		c.server.tracker.Stop(c.mailbox, c.tracking.prefixes)
		c.tracking = nil
	}
}

func clientTracking(c *conn, args []string) command.Error {
	t, err := c.trackingOptions(args[3:])
	switch {
	case err != "":
		return err
	case is(args[2], "OFF"):
		c.stopTracking()
		return c.ok()
	case !is(args[2], "ON"):
		return command.ErrSyntax
	}
	if err := t.succeed(c.tracking); err != "" {
		return err
	}
	// A replica that is behind would report changes from before the call.
	if err := c.confirm(); err != "" {
		return err
	}
	c.tracking = t
	c.server.tracker.Start(t.Cache, t.prefixes)
	return c.ok()
}

func (c *conn) trackingOptions(rest []string) (*tracking, command.Error) {
	t := &tracking{Cache: push.Cache{Owner: c.mailbox, Target: c.mailbox}}
	for ; len(rest) > 0; rest = rest[1:] {
		switch option := rest[0]; {
		case is(option, "BCAST"):
			t.Broadcast = true
		case is(option, "OPTIN"):
			t.optIn = true
		case is(option, "OPTOUT"):
			t.optOut = true
		case is(option, "NOLOOP"):
			t.NoLoop = true
		case is(option, "PREFIX") && len(rest) > 1:
			rest = rest[1:]
			t.prefixes = append(t.prefixes, strings.Clone(rest[0]))
		case is(option, "REDIRECT") && len(rest) > 1:
			rest = rest[1:]
			if err := c.redirect(t, rest[0]); err != "" {
				return nil, err
			}
		default:
			return nil, command.ErrSyntax
		}
	}
	return t, ""
}

func (c *conn) redirect(t *tracking, arg string) command.Error {
	if t.TargetID != 0 {
		return "ERR A client can only redirect to a single other client"
	}
	id, ok := resp.ParseInt(arg)
	if !ok {
		return command.ErrNotInteger
	}
	target := c.server.conn(id)
	if target == nil {
		return cmp.Or(c.server.checkIsOwn(id), "ERR The client ID you want redirect to does not exist")
	}
	t.Target, t.TargetID = target.mailbox, id
	return ""
}

// succeed checks new options, and takes over the prefixes of the old, if any.
func (t *tracking) succeed(old *tracking) command.Error {
	switch {
	case !t.Broadcast && len(t.prefixes) > 0:
		return "ERR PREFIX option requires BCAST mode to be enabled"
	case old != nil && old.Broadcast != t.Broadcast:
		return "ERR You can't switch BCAST mode on/off before disabling tracking for this client, and then re-enabling it with a different mode."
	case t.Broadcast && (t.optIn || t.optOut):
		return "ERR OPTIN and OPTOUT are not compatible with BCAST"
	case t.optIn && t.optOut:
		return "ERR You can't specify both OPTIN mode and OPTOUT mode"
	case old != nil && ((t.optIn && old.optOut) || (t.optOut && old.optIn)):
		return "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and then re-enabling it with a different mode."
	}
	var existing []string
	if old != nil {
		existing = old.prefixes
	}
	if len(existing)+len(t.prefixes) > limits.TrackedPrefixes {
		return command.Errorf("ERR the limit is %d prefixes", limits.TrackedPrefixes)
	}
	for i, prefix := range t.prefixes {
		overlaps := func(other string) bool { return strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix) }
		const overlap = "ERR Prefix '%.128s' overlaps with %s prefix '%.128s'. Prefixes for a single client must not overlap."
		if j := slices.IndexFunc(existing, overlaps); j >= 0 {
			return command.Errorf(overlap, prefix, "an existing", existing[j])
		}
		if j := slices.IndexFunc(t.prefixes[i+1:], overlaps); j >= 0 {
			return command.Errorf(overlap, prefix, "another provided", t.prefixes[i+1+j])
		}
	}
	if t.Broadcast && len(t.prefixes) == 0 {
		t.prefixes = []string{""}
	}
	t.prefixes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(existing, t.prefixes))))
	return ""
}

func clientCaching(c *conn, args []string) command.Error {
	switch t, yes := c.tracking, is(args[2], "YES"); {
	case t == nil:
		return "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled"
	case !yes && !is(args[2], "NO"):
		return command.ErrSyntax
	case yes && !t.optIn:
		return "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode."
	case !yes && !t.optOut:
		return "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode."
	}
	c.tracking.caching = true
	return c.ok()
}

// redirection is the id of the client that is told, 0 for this one, or -1.
func (t *tracking) redirection() int64 {
	if t == nil {
		return -1
	}
	return t.TargetID
}

func clientGetRedir(c *conn, _ []string) command.Error {
	c.reply.Int(c.tracking.redirection())
	return ""
}

func clientTrackingInfo(c *conn, _ []string) command.Error {
	flags, prefixes := []string{"off"}, []string(nil)
	if t := c.tracking; t != nil {
		prefixes = t.prefixes
		flags = raised(
			flag{true, "on"}, flag{t.Broadcast, "bcast"},
			flag{t.optIn, "optin"}, flag{t.optIn && t.caching, "caching-yes"},
			flag{t.optOut, "optout"}, flag{t.optOut && t.caching, "caching-no"},
			flag{t.NoLoop, "noloop"}, flag{t.Target.IsClosed(), "broken_redirect"},
		)
	}
	c.reply.Map(3)
	c.reply.Bulk("flags")
	c.reply.Set(len(flags))
	for _, name := range flags {
		c.reply.Bulk(name)
	}
	c.numberField("redirect", c.tracking.redirection())
	c.reply.Bulk("prefixes")
	c.reply.Bulks(prefixes)
	return ""
}
