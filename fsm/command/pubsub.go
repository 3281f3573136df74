package command

func init() {
	register("pubsub", []Spec{
		{Name: "publish", Arity: 3, Flags: Write | NoData | Fast, Run: publish,
			Syntax: "channel message", Summary: "Sends a message to the subscribers on every node, and counts this node's."},
		{Name: "spublish", Arity: 3, Flags: Write | NoData | Fast, Run: spublish,
			Syntax: "shardchannel message", Summary: "Sends a message to those who used SSUBSCRIBE, and counts this node's."},
	})
}

func publish(c *Call) { replyReceivers(c, c.State.Observer.Publish(c.Args[1], c.Args[2])) }

func spublish(c *Call) { replyReceivers(c, c.State.Observer.PublishShard(c.Args[1], c.Args[2])) }

// replyReceivers keeps the count from scripts: it differs from node to node, and
// a script could store it.
func replyReceivers(c *Call, receivers int) {
	if c.parent != nil && !c.IsQueued() {
		receivers = 0
	}
	c.Reply.Count(receivers)
}
