// Package resp is the Redis wire format: a bounded, incremental parser for
// requests, and a writer for RESP2 and RESP3 replies. It knows no commands.
package resp
