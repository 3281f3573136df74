package push

import (
	"cmp"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

// Rows returns the commands of client-side caching.
func Rows() []local.Row[*Tracking] {
	return local.Family("connection", local.KeepsCaching, []local.Row[*Tracking]{
		{Spec: command.Spec{Name: "client|tracking", Arity: -3,
			Syntax:  "(ON | OFF) [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
			Summary: "Asks to be told when keys that this client has cached change."}, Handle: clientTracking, Traits: local.NeedsConfirmedLogin},
		{Spec: command.Spec{Name: "client|caching", Arity: 3, Syntax: "(YES | NO)",
			Summary: "Says whether the keys of the next command are to be tracked."}, Handle: clientCaching},
		{Spec: command.Spec{Name: "client|getredir", Arity: 2,
			Summary: "Names the client that gets this one's invalidations."}, Handle: clientGetRedir},
		{Spec: command.Spec{Name: "client|trackinginfo", Arity: 2,
			Summary: "Describes this connection's tracking."}, Handle: clientTrackingInfo},
	})
}

// TrackingConn is what Tracking needs of its connection.
type TrackingConn interface {
	// CatchUp waits until the replica has every write that was acknowledged before the call.
	CatchUp() error
	// MailboxOf finds another client of this node by its id. It returns nil if there is none,
	// with an error if the id is of another node.
	MailboxOf(id int64) (*Mailbox, command.Error)
}

// Tracking is one connection's use of the Tracker.
type Tracking struct {
	tracker *Tracker
	mailbox *Mailbox
	reply   local.Reply
	conn    TrackingConn
	options *options // nil while tracking is off
}

// NewTracking returns the Tracking of a new connection, which is off.
func NewTracking(tracker *Tracker, mailbox *Mailbox, reply local.Reply, conn TrackingConn) *Tracking {
	return &Tracking{tracker: tracker, mailbox: mailbox, reply: reply, conn: conn}
}

// options is how a connection has asked for invalidations. It is the connection's fsm.Tracker.
type options struct {
	Cache
	tracker       *Tracker
	optIn, optOut bool
	prefixes      []string
	// caching makes an exception of the next command, under optIn or optOut.
	caching bool
}

// Track notes the keys that a command has read. A script's earlier writes are reported only
// as the script ends, and should not invalidate what it has read since, so each read waits its
// turn. After very many reads it cannot, and the effect is as if the Tracker had run out of room.
func (t *options) Track(call *command.Call) {
	isExcluded := (t.optIn && !t.caching) || (t.optOut && t.caching)
	if isExcluded || call.Spec.Has(command.Write) || call.Spec.Has(command.RunsScript) {
		return
	}
	keys := call.State.Keys
	read := func(key string) {
		if !t.Broadcast {
			t.tracker.Read(t.Owner, key)
		}
		// The read may have seen an old value, whose change was reported before it.
		if keys.IsOutdated() && t.follows(key) {
			t.tracker.Invalidate(t.Owner, key)
		}
	}
	for _, position := range call.Spec.Keys.Positions(call.Args) {
		call.State.InTurn(read, call.Args[position])
	}
}

func (t *options) follows(key string) bool {
	return !t.Broadcast || slices.ContainsFunc(t.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// SetWriting lets NOLOOP tell the connection's own changes from those of others.
func (t *options) SetWriting(isWriting bool) {
	if isWriting {
		t.tracker.setWriter(t.Owner)
	} else {
		t.tracker.setWriter(nil)
	}
}

// Hook returns what the state machine must tell of the connection's steps, or nil while tracking is off.
func (c *Tracking) Hook() fsm.Tracker {
	if c.options == nil {
		return nil
	}
	return c.options
}

// IsBroadcast reports whether the connection follows prefixes.
func (c *Tracking) IsBroadcast() bool { return c.options != nil && c.options.Broadcast }

// IsCaching reports whether CLIENT CACHING has made an exception of the next command.
func (c *Tracking) IsCaching() bool { return c.options != nil && c.options.caching }

// EndCaching ends that exception.
func (c *Tracking) EndCaching() { c.options.caching = false }

// Stop turns tracking off.
func (c *Tracking) Stop() {
	if c.options != nil {
		c.tracker.Stop(c.mailbox, c.options.prefixes)
		c.options = nil
	}
}

func clientTracking(c *Tracking, args []string) command.Error {
	t, err := c.parseOptions(args[3:])
	switch {
	case err != "":
		return err
	case local.Is(args[2], "OFF"):
		c.Stop()
		return c.reply.Done()
	case !local.Is(args[2], "ON"):
		return command.ErrSyntax
	}
	if err := t.replace(c.options); err != "" {
		return err
	}
	// A replica that is behind would report changes from before the call.
	if err := c.conn.CatchUp(); err != nil {
		return local.ErrorOf(err)
	}
	c.options = t
	c.tracker.Start(t.Cache, t.prefixes)
	return c.reply.Done()
}

func (c *Tracking) parseOptions(rest []string) (*options, command.Error) {
	t := &options{tracker: c.tracker, Cache: Cache{Owner: c.mailbox, Target: c.mailbox}}
	for ; len(rest) > 0; rest = rest[1:] {
		switch option := rest[0]; {
		case local.Is(option, "BCAST"):
			t.Broadcast = true
		case local.Is(option, "OPTIN"):
			t.optIn = true
		case local.Is(option, "OPTOUT"):
			t.optOut = true
		case local.Is(option, "NOLOOP"):
			t.NoLoop = true
		case local.Is(option, "PREFIX") && len(rest) > 1:
			rest = rest[1:]
			t.prefixes = append(t.prefixes, strings.Clone(rest[0]))
		case local.Is(option, "REDIRECT") && len(rest) > 1:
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

func (c *Tracking) redirect(t *options, arg string) command.Error {
	if t.TargetID != 0 {
		return "ERR A client can only redirect to a single other client"
	}
	id, ok := resp.ParseInt(arg)
	if !ok {
		return command.ErrNotInteger
	}
	target, err := c.conn.MailboxOf(id)
	if target == nil {
		return cmp.Or(err, "ERR The client ID you want redirect to does not exist")
	}
	t.Target, t.TargetID = target, id
	return ""
}

// replace checks that new options may follow the old ones, if any, and takes over their prefixes.
func (t *options) replace(old *options) command.Error {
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

func clientCaching(c *Tracking, args []string) command.Error {
	switch t, yes := c.options, local.Is(args[2], "YES"); {
	case t == nil:
		return "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled"
	case !yes && !local.Is(args[2], "NO"):
		return command.ErrSyntax
	case yes && !t.optIn:
		return "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode."
	case !yes && !t.optOut:
		return "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode."
	}
	c.options.caching = true
	return c.reply.Done()
}

// Redirection is the id of the client that gets the invalidations, 0 for this one, or -1 while tracking is off.
func (c *Tracking) Redirection() int64 {
	if c.options == nil {
		return -1
	}
	return c.options.TargetID
}

func clientGetRedir(c *Tracking, _ []string) command.Error {
	c.reply.Int(c.Redirection())
	return ""
}

func clientTrackingInfo(c *Tracking, _ []string) command.Error {
	flags, prefixes := local.Flags{"off"}, []string(nil)
	if t := c.options; t != nil {
		prefixes = t.prefixes
		flags = local.Flags{"on"}.Add(t.Broadcast, "bcast").
			Add(t.optIn, "optin").Add(t.optIn && t.caching, "caching-yes").
			Add(t.optOut, "optout").Add(t.optOut && t.caching, "caching-no").
			Add(t.NoLoop, "noloop").Add(t.Target.IsClosed(), "broken_redirect")
	}
	c.reply.Map(3)
	c.reply.Bulk("flags")
	c.reply.Set(len(flags))
	for _, name := range flags {
		c.reply.Bulk(name)
	}
	c.reply.Field("redirect").Int(c.Redirection())
	c.reply.Bulk("prefixes")
	c.reply.Bulks(prefixes)
	return ""
}
