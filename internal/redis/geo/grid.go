package geo

// At level n the grid has 2^n columns and as many rows. A cell of the finest is
// under a meter wide, and its number is exact in a float64.
const finestLevel = 26

// axis is how many degrees the grid reaches to either side of zero.
type axis float64

const (
	longitudes axis = 180
	latitudes  axis = 85.05112878 // where the square Mercator map ends
)

// index returns the column or row that holds a coordinate. The axis's far end
// gets one to itself, past the last.
func (a axis) index(degrees float64, level int) uint32 {
	return uint32((degrees + float64(a)) / float64(2*a) * float64(int(1)<<level))
}

// start returns the coordinate at which a column or row begins.
func (a axis) start(index uint32, level int) float64 {
	return float64(float64(index)/float64(int(1)<<level)*float64(2*a)) - float64(a)
}

// middle returns that of a column or row of the finest level, within the axis.
func (a axis) middle(index uint32) float64 {
	middle := (a.start(index, finestLevel) + a.start(index+1, finestLevel)) / 2
	return min(middle, float64(a))
}

type cell struct {
	column, row uint32
	level       int
}

func cellAt(p Point, level int) cell {
	return cell{longitudes.index(p.Longitude, level), latitudes.index(p.Latitude, level), level}
}

// number interleaves the bits of column and row, so that all the finest cells
// within a coarser one have consecutive numbers.
func (c cell) number() (number uint64) {
	for bit := range 32 {
		number |= uint64(c.column>>bit&1<<1|c.row>>bit&1) << (2 * bit)
	}
	return number
}

func numberedCell(number uint64) cell {
	return cell{column: evenBits(number >> 1), row: evenBits(number), level: finestLevel}
}

// evenBits closes the gaps between them, in runs that double in length.
func evenBits(n uint64) uint32 {
	n &= 0x5555555555555555
	n = (n | n>>1) & 0x3333333333333333
	n = (n | n>>2) & 0x0f0f0f0f0f0f0f0f
	n = (n | n>>4) & 0x00ff00ff00ff00ff
	n = (n | n>>8) & 0x0000ffff0000ffff
	return uint32(n | n>>16)
}

// direction is a step of -1, 0 or 1 along each axis.
type direction struct{ east, north int }

// neighbour returns the next cell in a direction. The grid wraps around.
func (c cell) neighbour(d direction) cell {
	moved := func(index uint32, step int) uint32 {
		if step == 0 {
			return index
		}
		return (index + uint32(step)) % (1 << c.level)
	}
	return cell{moved(c.column, d.east), moved(c.row, d.north), c.level}
}

// bounds is an area between two meridians and two parallels.
type bounds struct{ west, east, south, north float64 }

func (c cell) bounds() bounds {
	return bounds{
		west: longitudes.start(c.column, c.level), east: longitudes.start(c.column+1, c.level),
		south: latitudes.start(c.row, c.level), north: latitudes.start(c.row+1, c.level),
	}
}

// ScoreRange is the scores that are at least From and less than To.
type ScoreRange struct{ From, To float64 }

func (c cell) scores() ScoreRange {
	shift := 2 * (finestLevel - c.level)
	return ScoreRange{float64(c.number() << shift), float64((c.number() + 1) << shift)}
}
