package pointcloud

import (
	"math"

	"github.com/warpfit/warpfit/internal/numeric"
)

// takeChannels moves red, green, blue and, if it is wanted and there, alpha out of fields.
func takeChannels(fields []Field, alpha bool) (channels, rest []Field) {
	if channels, rest = take(fields, colourNames...); channels != nil && alpha {
		return channels, rest
	}
	return take(fields, colourNames[:3]...)
}

// takeColours is takeChannels with the result in bytes. Fields that only have the names of colours, and not their range, stay.
func takeColours(fields []Field, alpha bool, lost *losses) (colours, rest []Field) {
	colours, rest = takeChannels(fields, alpha)
	full := fullBrightness(colours)
	if full == 0 {
		return nil, fields
	}
	exact := true
	for k, channel := range colours {
		if full == math.MaxUint8 && channel.values.Type == numeric.Uint8 {
			continue
		}
		colours[k].values = numeric.Generate(numeric.Uint8, channel.Len(), func(i int) float64 {
			level := channel.values.At(i) * math.MaxUint8 / full
			if full == math.MaxUint16 { // programs widen a byte by a factor of either 256 or 257
				v := uint16(channel.values.At(i))
				exact = exact && (v%256 == 0 || v%257 == 0)
				return float64(v >> 8)
			}
			exact = exact && math.Abs(level-math.Round(level)) < 0.02
			return math.Round(level)
		})
	}
	if !exact {
		lost.add("the colours' depth beyond 8 bits")
	}
	return colours, rest
}

// fullBrightness returns 1, 255 or 65535, or zero if the fields are not colours.
// It goes by the values, since programs put bytes in floating-point and 16-bit fields too.
func fullBrightness(colours []Field) float64 {
	if colours == nil {
		return 0
	}
	var low, high float64
	for _, channel := range colours {
		if channel.values.Type == numeric.Uint8 {
			high = max(high, math.MaxUint8)
			continue
		}
		for i := range channel.Len() {
			low, high = min(low, channel.values.At(i)), max(high, channel.values.At(i))
		}
	}
	switch {
	case !(low >= 0 && high <= math.MaxUint16):
		return 0
	case high <= 1 && colours[0].values.Type.Kind() == 'f':
		return 1
	case high <= math.MaxUint8:
		return math.MaxUint8
	}
	return math.MaxUint16
}

// takeScaledColours moves red, green and blue out of fields, in type t and with the given value for full brightness.
func takeScaledColours(fields []Field, t numeric.Type, full float64) (colours, rest []Field) {
	colours, rest = takeChannels(fields, false)
	from := fullBrightness(colours)
	if from == 0 {
		return nil, fields
	}
	for k, channel := range colours {
		colours[k].values = numeric.Generate(t, channel.Len(), func(i int) float64 {
			v := channel.values.At(i) * full / from
			if t.Kind() == 'f' {
				return v
			}
			return math.Round(v)
		})
	}
	return colours, rest
}
