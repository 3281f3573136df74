// Command node is latchkey-node in a world that a test controls. Package rig
// builds and starts it.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"strconv"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/cmd/node/daemon"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/fault/world"
)

func main() {
	w, err := world.Open(os.Getenv(world.FileVariable))
	must(err)
	index, err := strconv.Atoi(os.Getenv(world.IndexVariable))
	must(err)
	host := &w.Hosts[index]
	environment := cluster.SystemEnvironment()
	environment.WallClock = host.WallClock
	environment.Dial = func(ctx context.Context, address string) (net.Conn, error) { return w.Dial(ctx, index, address) }
	if dir := os.Getenv(world.DirVariable); dir != "" {
		environment.Disk, err = disk.NewDrive(environment.Disk, dir, &host.Disk)
		must(err)
	}
	daemon.Main("fault", environment)
}

func must(err error) {
	if err != nil {
		log.Fatalf("joining the simulated world: %v", err)
	}
}
