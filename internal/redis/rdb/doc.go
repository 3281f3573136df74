// Package rdb reads and writes the payloads of Redis's DUMP:
//
//	type     one byte
//	value    laid out as the type says
//	version  two bytes, little-endian
//	checksum CRC-64 of all before it: eight bytes, little-endian
//
// It writes what Redis 7.2 reads, or 7.4 for a hash with deadlines on fields. It reads what any
// Redis since 2.6, or Valkey, writes for the types that Latchkey has. An Exporter and a
// FileWriter make payloads and whole RDB files for a chosen server.
//
// A File reads a whole RDB file, whose values are laid out as in payloads.
//
// It uses no library for the format because the decoder runs inside the state
// machine, on bytes from any client, on every replica and again at each replay.
// So it must believe no length or count, charge all that it unpacks to a budget
// before allocating, and fail at the same byte in every release.
package rdb
