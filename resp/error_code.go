package resp

import "bytes"

// errorCodeBytes bounds the code of an error, since a script can make up any.
const errorCodeBytes = 32

// ErrorCode returns the first word of a reply that is an error, and "" for any other
// reply. If that word could not be part of a field's name in INFO, it returns "ERR".
func ErrorCode(reply []byte) string {
	if len(reply) == 0 || reply[0] != '-' {
		return ""
	}
	isUnfit := func(r rune) bool { return r <= ' ' || r > '~' || r == ':' || r == '#' }
	word, _, found := bytes.Cut(reply[1:min(len(reply), errorCodeBytes)], []byte(" "))
	if !found || len(word) == 0 || bytes.ContainsFunc(word, isUnfit) {
		return "ERR"
	}
	return string(word)
}
