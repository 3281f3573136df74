// Command node is the Latchkey server. It is built as latchkey-node.
package main

import (
	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/cmd/node/daemon"
)

// version is set by the Makefile.
var version = "dev"

func main() { daemon.Main(version, cluster.SystemEnvironment()) }
