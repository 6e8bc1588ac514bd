package numeric

import (
	"math"
	"strconv"
	"strings"
)

// Plain reads a decimal without an exponent from the start of s, and returns it with its length. The length is zero unless
// the digits make a whole number below 2⁵³: then that and the power of ten are exact, and one division rounds correctly.
// It is several times faster than strconv, which matters at millions of numbers a file.
func Plain(s string) (v float64, length int) {
	i := 0
	negative := len(s) > 0 && s[0] == '-'
	if negative {
		i++
	}
	start, mantissa := i, uint64(0)
	for ; i < len(s) && s[i]-'0' <= 9; i++ {
		mantissa = 10*mantissa + uint64(s[i]-'0')
	}
	digits, decimals := i-start, 0
	if i < len(s) && s[i] == '.' {
		i++
		for start = i; i < len(s) && s[i]-'0' <= 9; i++ {
			mantissa = 10*mantissa + uint64(s[i]-'0')
		}
		decimals = i - start
	}
	if digits += decimals; digits == 0 || digits > 19 || mantissa >= 1<<53 {
		return 0, 0
	}
	v = float64(int64(mantissa))
	if decimals > 0 {
		v /= powersOfTen[decimals]
	}
	if negative {
		v = -v
	}
	return v, i
}

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// Parse reads a decimal number, or an infinity or NaN as C libraries print them.
func Parse(s string) (float64, bool) {
	if len(s) < 18 {
		if v, n := Plain(s); n == len(s) {
			return v, n > 0
		} else if n > 0 && s[n]|' ' != 'e' && s[n] != '#' { // spares strconv the making of an error
			return 0, false
		}
	}
	unsigned := s
	if s[0] == '-' || s[0] == '+' {
		unsigned = s[1:]
	}
	switch {
	case unsigned == "":
		return 0, false
	case unsigned[0]|' ' == 'n' || strings.HasPrefix(unsigned, "1.#"):
		return math.NaN(), strings.EqualFold(strings.TrimSuffix(unsigned, "(ind)"), "nan") || unsigned[0] == '1'
	case unsigned[0] > '9' && !strings.EqualFold(unsigned, "inf") && !strings.EqualFold(unsigned, "infinity"):
		return 0, false
	case len(unsigned) > 1 && unsigned[1]|' ' == 'x', strings.IndexByte(s, '_') >= 0: // Go's syntax, which files do not use
		return 0, false
	}
	v, err := strconv.ParseFloat(s, 64)
	return v, err == nil
}

// AppendFloat appends the shortest text that reads back as v at 32 or 64 bits, with an exponent only at extreme sizes.
func AppendFloat(dst []byte, v float64, bits int) []byte {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return append(dst, "nan"...)
	case size != 0 && size < 1e-5, size >= 1e16:
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, bits)
}
