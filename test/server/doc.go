// Package server tests what a node does for its connections, from the outside:
// pipelines, transactions, blocking, messages, tracking and outages. Where Redis
// defines the answer, the same scene is played on a real Redis too.
package server
