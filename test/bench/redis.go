package main

import (
	"os/exec"
	"strconv"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// redisServer is one Redis.
type redisServer struct {
	*harness.Process
	address, version string
}

// startRedis starts a Redis that syncs every write.
func startRedis(r *run, opts options) *redisServer {
	server := launchRedis(r, opts, r.TempDir(), "--appendonly", "yes", "--appendfsync", "always")
	server.awaitAnswer(r)
	return server
}

// launchRedis starts a Redis that writes an RDB file only when it is told to, and does not wait for it.
func launchRedis(r *run, opts options, dir string, flags ...string) *redisServer {
	port := harness.FreePort(r)
	flags = append([]string{"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir, "--save", ""}, flags...)
	return &redisServer{Process: harness.Spawn(r, exec.Command(opts.Redis, flags...)), address: harness.Address(port)}
}

// awaitAnswer waits until the server answers, and learns its version.
func (s *redisServer) awaitAnswer(r *run) {
	harness.Eventually(r, "Redis", func() error {
		info, err := s.try("INFO", "server")
		s.version = harness.ParseInfo(info.Text)["redis_version"]
		return err
	})
}

// try sends one command on a connection of its own, as harness.Node.Try does.
func (s *redisServer) try(args ...string) (resp.Value, error) {
	c, err := connect(s.address)
	if err != nil {
		return resp.Value{}, err
	}
	defer c.close()
	return c.do(args)
}
