package report

import (
	"fmt"
	"html/template"
	"image/color"
	"strings"
)

// The colours of series, which people with any common colour blindness can tell apart.
var (
	blue   = color.RGBA{0x1f, 0x77, 0xc4, 0xff}
	orange = color.RGBA{0xf0, 0x82, 0x1e, 0xff}
	green  = color.RGBA{0x1b, 0x9e, 0x77, 0xff}
	grey   = color.RGBA{0x8a, 0x92, 0x9e, 0xff}
	white  = color.RGBA{0xff, 0xff, 0xff, 0xff}
	black  = color.RGBA{0, 0, 0, 0xff}
)

// heat runs from small values to large ones.
var heat = []color.RGBA{{0x25, 0x49, 0x9c, 0xff}, {0x3f, 0xb0, 0xc9, 0xff}, {0xf2, 0xd0, 0x4b, 0xff}, {0xc8, 0x25, 0x2b, 0xff}}

// blend returns the colour that lies a share of the way along a list of colours.
func blend(share float64, stops ...color.RGBA) color.RGBA {
	at := min(max(share, 0), 1) * float64(len(stops)-1)
	i := min(int(at), len(stops)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*(at-float64(i)) + 0.5) }
	a, b := stops[i], stops[i+1]
	return color.RGBA{mix(a.R, b.R), mix(a.G, b.G), mix(a.B, b.B), 0xff}
}

func css(c color.RGBA) template.CSS { return template.CSS(fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)) }

func gradient(stops []color.RGBA) template.CSS {
	names := make([]string, len(stops))
	for i, c := range stops {
		names[i] = string(css(c))
	}
	return template.CSS("linear-gradient(to right, " + strings.Join(names, ", ") + ")")
}
