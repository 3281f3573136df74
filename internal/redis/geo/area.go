package geo

import (
	"math"
	"slices"
)

// mapHalfWidthMeters is half the width of the Mercator map.
const mapHalfWidthMeters = 20037726.37

// Shape is a circle or a box, with its measures in meters from its centre.
type Shape struct {
	halfWidth, halfHeight float64
	radius                float64 // a box's reaches its corners
	isBox                 bool
}

// Circle returns a circle whose radius is in units of so many meters.
func Circle(radius, unitMeters float64) Shape {
	meters := radius * unitMeters
	return Shape{halfWidth: meters, halfHeight: meters, radius: meters}
}

// Box is Circle for a box. Its width is measured along each parallel in turn.
func Box(width, height, unitMeters float64) Shape {
	x, y := width/2, height/2
	diagonal := math.Sqrt(float64(x*x) + float64(y*y))
	return Shape{halfWidth: x * unitMeters, halfHeight: y * unitMeters, radius: diagonal * unitMeters, isBox: true}
}

// Area is a Shape around a point on the grid.
type Area struct {
	Centre Point
	Shape
}

// Locate reports whether a point is in the area, and if so how far from its centre.
func (a Area) Locate(p Point) (meters float64, inside bool) {
	if !a.isBox {
		meters = a.Centre.MetersTo(p)
		return meters, meters <= a.radius
	}
	if p.metersToParallel(a.Centre.Latitude) > a.halfHeight || p.MetersTo(Point{a.Centre.Longitude, p.Latitude}) > a.halfWidth {
		return 0, false
	}
	return a.Centre.MetersTo(p), true
}

var (
	north, south = direction{north: 1}, direction{north: -1}
	east, west   = direction{east: 1}, direction{east: -1}

	// searchOrder shows in the results of a search that is not sorted.
	searchOrder = []direction{{}, north, south, east, west, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}
)

// Cover returns the scores to look through for the points in the area: those of
// the centre's cell, and of the neighbours that the area reaches into.
func (a Area) Cover() (ranges []ScoreRange) {
	needed, home := a.bounds(), cellAt(a.Centre, a.level())
	if home.level > 1 && (home.neighbour(north).bounds().north < needed.north || home.neighbour(south).bounds().south > needed.south ||
		home.neighbour(east).bounds().east < needed.east || home.neighbour(west).bounds().west > needed.west) {
		home = cellAt(a.Centre, home.level-1)
	}
	own := home.bounds()
	for _, d := range searchOrder {
		isBeyond := (d.north > 0 && own.north > needed.north) || (d.north < 0 && own.south < needed.south) ||
			(d.east > 0 && own.east > needed.east) || (d.east < 0 && own.west < needed.west)
		// At level 1, opposite neighbours are the same cell.
		if scores := home.neighbour(d).scores(); (home.level == 1 || !isBeyond) && !slices.Contains(ranges, scores) {
			ranges = append(ranges, scores)
		}
	}
	return ranges
}

// level guesses at the finest one whose cells are as large as the area's radius.
func (a Area) level() int {
	if a.radius == 0 {
		return finestLevel
	}
	level := -1
	for meters := a.radius; meters < mapHalfWidthMeters; meters *= 2 {
		level++
	}
	for _, narrowsAt := range [...]float64{66, 80} {
		if math.Abs(a.Centre.Latitude) > narrowsAt {
			level--
		}
	}
	return max(1, min(level, finestLevel))
}

// bounds measures the area's width on the side of the pole, where a degree is shortest.
func (a Area) bounds() bounds {
	c := a.Centre
	along := a.halfHeight / earthRadiusMeters / radiansPerDegree
	across := a.halfWidth / earthRadiusMeters / cosine(math.Abs(c.Latitude)+along) / radiansPerDegree
	return bounds{west: c.Longitude - across, east: c.Longitude + across, south: c.Latitude - along, north: c.Latitude + along}
}
