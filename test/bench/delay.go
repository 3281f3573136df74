package main

import (
	"fmt"
	"slices"
)

// delayRounds is enough where the network, not the machine, sets the pace.
const delayRounds = 3

var delayWorkloads = []workload{
	{operation: opSet, clients: 1, depth: 1},
	{operation: opSet, clients: 50, depth: 1},
	{operation: opGet, clients: 1, depth: 1},
	{operation: opGet, clients: 50, depth: 1},
	{operation: opLock, clients: 50},
	{operation: opLock, clients: 50, oneLock: true},
}

func measureDelay(r *run, opts options) {
	fmt.Printf("\nDelay: a relay holds all that passes between members for %v each way. Clients connect directly.\n", opts.Delay)
	opts.Rounds = min(opts.Rounds, delayRounds)
	opts.Beside = slices.DeleteFunc(slices.Clone(opts.Beside), func(name string) bool { return name == "redis" })
	network := &relay{delay: opts.Delay}
	compare(r, opts, delayWorkloads, func(address string) string { return network.listen(r, address) })
	if network.packets.Load() > 0 {
		fmt.Printf("\nTimers run late: the mean delay was %.2f ms.\n", millis(network.meanDelay()))
	}
}
