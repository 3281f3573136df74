package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/harness"
)

const (
	valueBytes = 64
	keys       = 100_000
)

type workload struct {
	command        string
	clients, depth int
}

var workloads = []workload{
	{"SET", 1, 1}, {"SET", 50, 1}, {"SET", 50, 16},
	{"GET", 1, 1}, {"GET", 50, 1}, {"GET", 50, 16},
}

func (w workload) String() string { return fmt.Sprintf("%s c%d P%d", w.command, w.clients, w.depth) }

// series is one workload on one server, over the rounds.
type series struct {
	workload
	server string
	// port is asked before each run, since leadership may have moved.
	port     func() int
	requests int

	rates, p50, p99 samples
}

func measureThroughput(r *run, opts options) {
	redisPort, version := startRedis(r, opts)
	cluster := startCluster(r, opts)
	preload(r, cluster.Leader().Client(r))
	fmt.Printf("\nThroughput: redis-benchmark -d %d -r %d, beside Redis %s with appendfsync always.\n", valueBytes, keys, version)
	fmt.Printf("c is clients and P is pipeline depth. Median (lowest-highest) of %d interleaved rounds.\n\n", opts.Rounds)

	ports := map[string]func() int{
		"redis":    func() int { return redisPort },
		"leader":   func() int { return cluster.Leader().Port },
		"follower": func() int { return cluster.Followers()[0].Port },
	}
	groups := make([][]*series, len(workloads)) // Redis is the first of each
	for i, w := range workloads {
		for _, server := range append([]string{"redis"}, opts.Via...) {
			s := &series{workload: w, server: server, port: ports[server]}
			s.calibrate(r, opts)
			groups[i] = append(groups[i], s)
		}
	}
	for round := range opts.Rounds {
		for _, group := range groups {
			for turn := range group { // the servers take turns to go first
				s := group[(round+turn)%len(group)]
				rate, p50, p99 := s.drive(r)
				s.rates, s.p50, s.p99 = append(s.rates, rate), append(s.p50, p50), append(s.p99, p99)
			}
		}
	}

	rows := []string{"workload\tserver\trequests/s\tp50 ms\tp99 ms\tratio to Redis"}
	for _, group := range groups {
		for _, s := range group {
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.2f\t%.2f\t%s",
				s.workload, s.server, s.rates.spread(0), s.p50.median(), s.p99.median(), s.ratioTo(group[0])))
		}
	}
	printTable(rows)
}

// ratioTo compares within each round, so that drift in the machine cancels out.
func (s *series) ratioTo(baseline *series) string {
	if s == baseline {
		return ""
	}
	ratios := slices.Clone(s.rates)
	for round := range ratios {
		ratios[round] /= baseline.rates[round]
	}
	return ratios.spread(2)
}

// calibrate warms the server up, and finds how many requests fill a run.
func (s *series) calibrate(r *run, opts options) {
	inFlight := s.clients * s.depth
	s.requests = max(20*inFlight, 500)
	rate, _, _ := s.drive(r)
	s.requests = inFlight * max(int(rate*opts.RunTime.Seconds())/inFlight, 20)
}

// drive runs redis-benchmark, which fails at the first error reply.
func (s *series) drive(r *run) (rate, p50, p99 float64) {
	args := fmt.Sprintf("--csv -p %d -t %s -c %d -P %d -n %d -d %d -r %d", s.port(), s.command, s.clients, s.depth, s.requests, valueBytes, keys)
	out, status := harness.Run(r, exec.Command("redis-benchmark", strings.Fields(args)...))
	records, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if status != 0 || err != nil || len(records) != 2 {
		r.Fatalf("redis-benchmark %s: status %d:\n%s", args, status, out)
	}
	column := func(name string) float64 {
		value, err := strconv.ParseFloat(records[1][slices.Index(records[0], name)], 64)
		r.must(err)
		return value
	}
	return column("rps"), column("p50_latency_ms"), column("p99_latency_ms")
}

func startRedis(r *run, opts options) (port int, version string) {
	port = harness.FreePort(r)
	harness.Spawn(r, exec.Command(opts.Redis, "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", r.TempDir(),
		"--save", "", "--appendonly", "yes", "--appendfsync", "always"))
	client := redis.NewClient(&redis.Options{Addr: harness.Address(port), ReadTimeout: harness.Patience})
	defer client.Close()
	harness.Eventually(r, "Redis", func() error {
		info, err := client.Info(context.Background(), "server").Result()
		version = harness.ParseInfo(info)["redis_version"]
		return err
	})
	preload(r, client)
	return port, version
}

// preload writes every key that redis-benchmark will ask for, so that no GET misses.
func preload(r *run, client *redis.Client) {
	const perCall = 1000
	for from := 0; from < keys; from += perCall {
		var pairs []string
		for i := from; i < from+perCall; i++ {
			pairs = append(pairs, fmt.Sprintf("key:%012d", i), strings.Repeat("x", valueBytes))
		}
		r.must(client.MSet(context.Background(), pairs).Err())
	}
}
