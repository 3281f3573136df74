package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

var throughputWorkloads = []workload{
	{operation: opSet, clients: 1, depth: 1, headline: "SET, 1 client"},
	{operation: opSet, clients: 50, depth: 1, headline: "SET, 50 clients"},
	{operation: opSet, clients: 50, depth: 16, headline: "SET, 50 clients, pipelined"},
	{operation: opGet, clients: 1, depth: 1, headline: "GET, 1 client"},
	{operation: opGet, clients: 50, depth: 1, headline: "GET, 50 clients"},
	{operation: opGet, clients: 50, depth: 16, headline: "GET, 50 clients, pipelined"},
	{operation: opHSet, clients: 50, depth: 1},
	{operation: opZAdd, clients: 50, depth: 1},
	{operation: opLPush, clients: 50, depth: 1},
	{operation: opMix, clients: 50, depth: 1},
}

func measureThroughput(r *run, opts options) {
	fmt.Printf("\nThroughput: redis-benchmark -d %d -r %d. c is clients and P is pipeline depth.\n", valueBytes, keys)
	fmt.Printf("MIX, from a client in Go, is half GET and a tenth each of SET, HSET, ZADD, LPUSH and RPOP.\n")
	fmt.Printf("etcd's own client sends its leader puts and linearizable gets.\n")
	compare(r, opts, throughputWorkloads, direct)
}

func mixStep(c *conn, _ workload, _ int) step {
	return func() error {
		args := command{"GET", randomKey()}
		switch key := args[1]; rand.IntN(10) {
		case 0:
			args = command{"SET", key, value}
		case 1:
			args = command{"HSET", "mix:hash", key, value}
		case 2:
			args = command{"ZADD", "mix:zset", strconv.Itoa(rand.IntN(keys)), key}
		case 3:
			args = command{"LPUSH", "mix:list", value}
		case 4:
			args = command{"RPOP", "mix:list"}
		}
		_, err := c.do(args)
		return err
	}
}
