package main

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// heavyOptions are the flags of the part heavy.
type heavyOptions struct {
	Commands []string `placeholder:"NAME" help:"Run only the commands of the part heavy whose names begin with these, as in 'SORT,ZUNION,lua'."`
	Elements int      `default:"200000" help:"The size of a collection in the part heavy. Its strings and scripts are in proportion."`
}

// measureHeavy times single commands whose work grows with a value, on one node and on one Redis.
func measureHeavy(r *run, opts options) {
	commands := chooseHeavy(r, opts.Heavy)
	peer, cluster := startRedis(r, opts), harness.Start(r, 1, opts.NodeFlag...)
	redis, node := newHeavyServer(r, peer.address, opts), newHeavyServer(r, cluster.Leader().Addr, opts)
	fmt.Printf("\nHeavy commands: one node beside one Redis %s with appendfsync always, on collections of %d elements.\n", peer.version, opts.Heavy.Elements)
	fmt.Printf("Median (lowest-highest) of %d interleaved rounds, from the request to the last byte of the reply.\n", opts.Rounds)
	fmt.Printf("CPU is that of all the server's threads meanwhile. A ratio is the node's time over Redis's.\n\n")

	rows := []string{"command\tRedis ms\tnode ms\tratio\tratio of CPU"}
	var ratios, cpuRatios samples
	for _, c := range commands {
		theirs, ours := compareHeavy(r, c, redis, node, opts.Rounds)
		ratio, cpuRatio := ours.wall.median()/theirs.wall.median(), ours.cpu.median()/theirs.cpu.median()
		ratios, cpuRatios = append(ratios, ratio), append(cpuRatios, cpuRatio)
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.2f\t%.2f", c.name, theirs.wall.spread(1), ours.wall.spread(1), ratio, cpuRatio))
	}
	printTable(append(rows,
		fmt.Sprintf("Geometric mean\t\t\t%.2f\t%.2f", ratios.geometricMean(), cpuRatios.geometricMean()),
		fmt.Sprintf("Worst\t\t\t%.2f\t%.2f", slices.Max(ratios), slices.Max(cpuRatios))))
}

func (s samples) geometricMean() float64 {
	var logarithms samples
	for _, sample := range s {
		logarithms = append(logarithms, math.Log(sample))
	}
	return math.Exp(logarithms.mean())
}

// heavyTimes are the milliseconds that one command took on one server, over the rounds.
type heavyTimes struct{ wall, cpu samples }

// compareHeavy has the servers take turns to go first, and requires the same reply of both in every round.
func compareHeavy(r *run, c heavyCommand, redis, node *heavyServer, rounds int) (theirs, ours heavyTimes) {
	for round := range rounds {
		if round%2 == 0 {
			redis.measure(c, &theirs)
			node.measure(c, &ours)
		} else {
			node.measure(c, &ours)
			redis.measure(c, &theirs)
		}
		if bytes.Equal(redis.received, node.received) {
			continue
		}
		if want, got := redis.reply(), node.reply(); !c.agreement.holds(want, got) {
			r.Fatalf("%s: Redis returned %.200s, and the node %.200s", c.name, want, got)
		}
	}
	return theirs, ours
}

// heavyServer is a server that is given each value when a command first names it.
type heavyServer struct {
	run      *run
	conn     *conn
	elements int
	loaded   map[string]bool
	received []byte
}

func newHeavyServer(r *run, address string, opts options) *heavyServer {
	return &heavyServer{run: r, conn: dial(r, address), elements: opts.Heavy.Elements, loaded: map[string]bool{}}
}

func (s *heavyServer) do(commands ...command) resp.Value {
	reply, err := s.conn.do(commands...)
	s.run.must(err)
	return reply
}

// measure runs a command once, and adds its times to the others.
func (s *heavyServer) measure(c heavyCommand, times *heavyTimes) {
	args := s.prepare(c)
	runtime.GC() // so that this process takes no core meanwhile
	cpuBefore := s.cpuMillis()
	took := s.exchange(args)
	times.wall, times.cpu = append(times.wall, millis(took)), append(times.cpu, s.cpuMillis()-cpuBefore)
	if s.received[0] == '-' {
		s.run.Fatalf("%s: %s", c.name, s.reply().Text)
	}
}

// reply parses the reply to the last command that was measured.
func (s *heavyServer) reply() resp.Value {
	reply, err := resp.ReadValue(bufio.NewReader(bytes.NewReader(s.received)))
	s.run.must(err)
	return reply
}

// prepare loads what a command needs, and returns its arguments. It deletes the last
// result, so that no command is timed for freeing it.
func (s *heavyServer) prepare(c heavyCommand) command {
	s.do(command{"DEL", resultKey})
	if c.consumes != "" {
		s.load(resultKey, heavyValues[c.consumes])
	}
	args := slices.Clone(c.args)
	for _, arg := range append(args, c.needs) {
		if value, isValue := heavyValues[arg]; isValue && !s.loaded[arg] {
			s.load(arg, value)
			s.loaded[arg] = true
		}
	}
	if c.appendsDump {
		args = append(args, s.do(command{"DUMP", c.needs}).Text)
	}
	return args
}

// load writes in order, so that lists and streams are the same on both servers.
func (s *heavyServer) load(key string, value heavyValue) {
	const perCall = 5000
	for from := 0; from < s.elements; from += perCall {
		s.do(value(key, from, min(from+perCall, s.elements), s.elements)...)
	}
}

// exchange times a command, and leaves its reply in received. Parsing a large reply takes as
// long as building it, and would bring the ratio nearer to 1. So an echo marks its end.
func (s *heavyServer) exchange(args command) time.Duration {
	const marker = "the end of the reply"
	request := resp.NewWriter(resp.RESP2)
	request.Bulks(args)
	request.Bulks(command{"ECHO", marker})
	s.received = s.received[:0]
	_ = s.conn.socket.SetDeadline(time.Now().Add(harness.Patience))

	start := time.Now()
	_, err := s.conn.socket.Write(request.Bytes())
	s.run.must(err)
	for !bytes.HasSuffix(s.received, []byte(marker+"\r\n")) {
		s.received = slices.Grow(s.received, mib)
		n, err := s.conn.socket.Read(s.received[len(s.received):cap(s.received)])
		s.run.must(err)
		s.received = s.received[:len(s.received)+n]
	}
	return time.Since(start)
}

func (s *heavyServer) cpuMillis() float64 {
	info := harness.ParseInfo(s.do(command{"INFO", "cpu"}).Text)
	return 1000 * (s.run.number(info["used_cpu_user"]) + s.run.number(info["used_cpu_sys"]))
}
