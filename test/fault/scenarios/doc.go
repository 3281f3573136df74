// Package scenarios replays, one by one, ways in which replicated stores and lock
// services are known to have failed, and checks for the right outcome. Package
// fault looks for the unknown ways, by chance.
//
// A test that involves time asserts only what no load on the machine can upset:
// it brackets each call between two readings of its own clock.
package scenarios
