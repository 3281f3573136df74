package command_test

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/resp"
)

func number(f float64) string { return strconv.FormatFloat(f, 'g', -1, 64) }

// maskLastDigits rounds stored distances to a micrometer or so. Their last bit
// depends on the C library that Redis was built with.
func maskLastDigits(args []string, reply *resp.Value) {
	if f, err := strconv.ParseFloat(reply.Text, 64); err == nil && args[1] == "distances" {
		reply.Text = strconv.FormatFloat(f, 'g', 9, 64)
	}
	for i := range reply.Items {
		maskLastDigits(args, &reply.Items[i])
	}
}

func TestGeoAgreesWithRedis(t *testing.T) {
	const members, mapEdge = 150, 85.05112878
	compareWithRedis(t, func(c *comparison) {
		c.mask = maskLastDigits
		// Places gather around one, which is often on an edge of the map.
		longitude := []float64{0, 180, -180, c.Float64()*360 - 180}[c.IntN(4)]
		latitude := []float64{0, mapEdge, -70, c.Float64()*170 - 85}[c.IntN(4)]
		spread := math.Pow(10, c.Float64()*6-3.5)
		place := func() string {
			return number(math.Remainder(longitude+c.NormFloat64()*spread, 360)) + " " +
				number(math.Asin(math.Sin((latitude+c.NormFloat64()*spread)/mapEdge*math.Pi/2))/math.Pi*2*mapEdge)
		}
		member := func() string { return "m" + c.below(members+2) }
		for i := range members {
			c.do("GEOADD places", place(), "m"+strconv.Itoa(i))
		}
		for range 150 {
			unit := c.IntN(4)
			unitName := []string{"m", "KM", "ft", "Mi"}[unit]
			length := func() string { return number(c.ExpFloat64() * spread * []float64{1e5, 100, 3e5, 60}[unit]) }
			area := c.oneOf("FROMLONLAT "+place(), "FROMMEMBER "+member()) + " " +
				c.oneOf("BYRADIUS "+length(), "BYBOX "+length()+" "+length()) + " " + unitName
			listing := c.some(c.oneOf("ASC", "DESC"), "COUNT "+c.below(9)+c.oneOf("", " ANY"), "WITHDIST", "WITHCOORD", "WITHHASH")
			c.do("GEOSEARCH places", area, listing)
			c.do("GEORADIUS"+c.oneOf("", "_RO"), "places", place(), length(), unitName, listing, c.some("STORE out"))
			c.do("GEORADIUSBYMEMBER"+c.oneOf("", "_RO"), c.oneOf("places", "out"), member(), length(), unitName, listing)
			c.do("GEOSEARCHSTORE distances places", area, "STOREDIST")
			c.do("ZRANGE distances 0 5 WITHSCORES")
			c.do("GEODIST places", member(), member(), c.some(unitName))
			c.do(c.oneOf("GEOPOS", "GEOHASH", "ZMSCORE"), "places", member(), member())
			c.do("GEOADD places", c.some("NX", "XX", "CH"), place(), member())
			if strings.HasSuffix(area, "m") {
				c.cluster.Check()
			}
		}
	})
}
