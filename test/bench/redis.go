package main

import (
	"context"
	"os/exec"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// redisServer is one Redis that syncs every write.
type redisServer struct {
	*harness.Process
	address, version string
}

func startRedis(r *run, opts options) redisServer {
	port := harness.FreePort(r)
	server := redisServer{address: harness.Address(port)}
	server.Process = harness.Spawn(r, exec.Command(opts.Redis, "--bind", "127.0.0.1", "--port", strconv.Itoa(port),
		"--dir", r.TempDir(), "--save", "", "--appendonly", "yes", "--appendfsync", "always"))
	client := redis.NewClient(&redis.Options{Addr: server.address, ReadTimeout: harness.Patience})
	defer client.Close()
	harness.Eventually(r, "Redis", func() error {
		info, err := client.Info(context.Background(), "server").Result()
		server.version = harness.ParseInfo(info)["redis_version"]
		return err
	})
	return server
}
