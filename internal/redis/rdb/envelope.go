package rdb

import (
	"encoding/binary"
	"errors"
	"hash/crc64"
	"math"
	"unsafe"
)

const (
	// writtenVersion is Redis 7.2's, and newestRedisVersion Redis 8.8's.
	writtenVersion     = 11
	newestRedisVersion = 14
	// firstValkeyVersion is Valkey 9's. Valkey leaves the numbers below it to Redis.
	firstValkeyVersion = 80

	checksumBytes = 8
	footerBytes   = 2 + checksumBytes
)

// The ways in which a payload is refused, besides an Unsupported or an UnknownType.
var (
	ErrEnvelope  = errors.New("the payload's checksum is wrong")
	ErrMalformed = errors.New("the payload is malformed")
	ErrTooLarge  = errors.New("the payload unpacks to more than is allowed")
)

// Unsupported names something in a sound payload that Latchkey cannot hold.
type Unsupported string

func (u Unsupported) Error() string { return "Latchkey does not support " + string(u) }

var jones = crc64.MakeTable(0x95ac9329ac4bc9b5)

// checksum undoes the inversions that package crc64 makes and Redis does not.
func checksum(data []byte) uint64 { return ^crc64.Update(math.MaxUint64, jones, data) }

// Seal appends the version and the checksum to body, which it takes over.
func Seal(body []byte) string { return sealAs(body, writtenVersion) }

func sealAs(body []byte, version uint16) string {
	body = binary.LittleEndian.AppendUint16(body, version)
	return view(binary.LittleEndian.AppendUint64(body, checksum(body)))
}

// Open checks a payload's checksum, and returns a Reader of its body that will
// unpack at most budget bytes. Any version will do: a layout never changes under
// its type, so a newer version only means that there may be newer types.
func Open(payload string, budget int64) (*Reader, error) {
	if len(payload) < footerBytes {
		return nil, ErrEnvelope
	}
	data := unsafe.Slice(unsafe.StringData(payload), len(payload))
	body, sum := len(data)-footerBytes, len(data)-checksumBytes
	if binary.LittleEndian.Uint64(data[sum:]) != checksum(data[:sum]) {
		return nil, ErrEnvelope
	}
	return &Reader{rest: payload[:body], account: &account{budget: budget}}, nil
}

// version returns 0 for a payload that is too short to have one.
func version(payload string) uint16 {
	if len(payload) < footerBytes {
		return 0
	}
	return binary.LittleEndian.Uint16([]byte(payload[len(payload)-footerBytes:]))
}

// IsNewerThanRedis8 reports whether a payload's version is above Redis 8.8's, as Valkey 9's is.
func IsNewerThanRedis8(payload string) bool { return version(payload) > newestRedisVersion }

// view returns b as a string without copying it. b must not change afterwards.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
