// Package shards tests several clusters that share the slots, on real processes and through cluster clients.
package shards
