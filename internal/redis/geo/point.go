// Package geo keeps places on a sphere as the scores of a sorted set, and finds
// the ranges of scores that cover an area. Its grid, its sphere and the order of
// its arithmetic give the digits that Redis gives. It knows nothing of commands.
//
// Each product that goes into a sum is converted to float64 first. That keeps
// the compiler from fusing the two, which would round differently on arm64.
package geo

import (
	"math"

	"github.com/latchkey-kv/latchkey/internal/sys/portable"
)

const (
	earthRadiusMeters = 6372797.560856
	radiansPerDegree  = math.Pi / 180
)

// Point is a place, in degrees.
type Point struct{ Longitude, Latitude float64 }

// IsOnGrid reports whether the point can be stored. Those near the poles cannot.
func (p Point) IsOnGrid() bool {
	return math.Abs(p.Longitude) <= float64(longitudes) && math.Abs(p.Latitude) <= float64(latitudes)
}

// Score returns the number of the smallest cell that holds a point on the grid.
func (p Point) Score() float64 { return float64(cellAt(p, finestLevel).number()) }

// At returns the middle of the cell that a score stands for. Any score stands
// for some point on the grid.
func At(score float64) Point {
	c := numberedCell(wrapped(score))
	return Point{longitudes.middle(c.column), latitudes.middle(c.row)}
}

// wrapped converts a score to an integer. Go leaves what is out of range to the
// processor, so this spells out what amd64 does.
func wrapped(score float64) uint64 {
	switch {
	case score >= 1<<64:
		return 0
	case score >= 0:
		return uint64(score)
	}
	return uint64(int64(max(score, math.MinInt64)))
}

// Geohash returns the point's standard geohash, whose grid reaches the poles. A
// score has bits enough for ten characters, and an eleventh is always 0.
func (p Point) Geohash() string {
	const alphabet, bitsPerCharacter = "0123456789bcdefghjkmnpqrstuvwxyz", 5
	number := cell{column: longitudes.index(p.Longitude, finestLevel), row: axis(90).index(p.Latitude, finestLevel)}.number()
	var hash []byte
	for shift := 2*finestLevel - bitsPerCharacter; shift >= 0; shift -= bitsPerCharacter {
		hash = append(hash, alphabet[number>>shift%uint64(len(alphabet))])
	}
	return string(append(hash, '0'))
}

// MetersTo returns the distance along a great circle, by the haversine formula.
func (p Point) MetersTo(q Point) float64 {
	across := portable.Sin((radians(q.Longitude) - radians(p.Longitude)) / 2)
	if across == 0 {
		return p.metersToParallel(q.Latitude)
	}
	along := portable.Sin((radians(q.Latitude) - radians(p.Latitude)) / 2)
	haversine := float64(along*along) + float64(cosine(p.Latitude)*cosine(q.Latitude)*across*across)
	return 2 * earthRadiusMeters * portable.Asin(math.Sqrt(min(haversine, 1)))
}

func (p Point) metersToParallel(latitude float64) float64 {
	return earthRadiusMeters * math.Abs(radians(latitude)-radians(p.Latitude))
}

func radians(degrees float64) float64 { return float64(degrees * radiansPerDegree) }

func cosine(degrees float64) float64 { return portable.Cos(radians(degrees)) }
