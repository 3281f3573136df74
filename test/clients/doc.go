// Package clients drives unmodified Redis libraries, in several languages, against
// three nodes whose leader is killed under them, and against shards. The programs that use them are
// in testdata, where `npm ci` installs BullMQ, and in examples.
package clients
