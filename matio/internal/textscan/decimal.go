package textscan

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"betanmf/matrix"
)

// exactPowers are the powers of ten that a float64 holds exactly.
var exactPowers = func() (p [23]float64) {
	for i := range p {
		p[i] = math.Pow10(i)
	}
	return p
}()

// ScanDecimal parses the decimal number at the start of text, after any spaces. length is 0 if there is none. The value
// is correctly rounded, and so is its conversion to float32 if isFloat32 is true.
//
// It finds the end and the value of a number in one pass, which reads a table about twice as fast as splitting it into
// cells for strconv.
func ScanDecimal(text []byte, decimalMark byte, isFloat32 bool) (value float64, length int) {
	i := 0
	for i < len(text) && text[i] == ' ' {
		i++
	}
	start, negative := i, false
	if i < len(text) && (text[i] == '-' || text[i] == '+') {
		negative = text[i] == '-'
		i++
	}
	var mantissa uint64
	first := i
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		mantissa = mantissa*10 + uint64(text[i]-'0')
	}
	count, exponent := i-first, 0
	significant := count
	if i < len(text) && text[i] == decimalMark {
		i++
		first = i
		if mantissa == 0 && count <= maxDigits {
			for i < len(text) && text[i] == '0' {
				i++
			}
			significant = first - i
		}
		for i+8 <= len(text) {
			digits, n := parseLeadingDigits(binary.LittleEndian.Uint64(text[i:]))
			mantissa, i = mantissa*integerPowers[n]+digits, i+n
			if n < 8 {
				break
			}
		}
		for ; i < len(text) && text[i]-'0' <= 9; i++ {
			mantissa = mantissa*10 + uint64(text[i]-'0')
		}
		count, significant, exponent = count+i-first, significant+i-first, first-i
	}
	if count == 0 {
		return 0, 0
	}
	if i < len(text) && text[i]|0x20 == 'e' {
		power, n := scanExponent(text[i:])
		exponent, i = exponent+power, i+n
	}

	ok := significant <= maxDigits && -len(exactPowers) < exponent && exponent < len(exactPowers)
	switch {
	case !ok:
	case mantissa < 1<<53 && exponent >= 0: // exact operands, one rounding
		value = float64(int64(mantissa)) * exactPowers[exponent]
	case mantissa < 1<<53:
		value = float64(int64(mantissa)) / exactPowers[-exponent]
	case exponent <= 0:
		value, ok = divideRounded(mantissa, exactPowers[-exponent])
	default:
		ok = false
	}
	if !ok || isFloat32 && isFloat32Tie(value) {
		return parseWithStrconv(text[start:i], decimalMark, isFloat32), i
	}
	if negative && value != 0 {
		value = -value
	}
	return value, i
}

// ScanShortCells parses up to maxCount cells like "0" or "12.345678" at the start of text, and appends them to values.
// length includes their delimiters. The values equal those of ScanDecimal, which takes 1.5 times as long.
func ScanShortCells(values []float64, text []byte, maxCount int, decimalMark, delimiter byte) (_ []float64, length int) {
	for ; maxCount > 0 && length+20 < len(text); maxCount-- {
		cell := (*[20]byte)(text[length:])
		mantissa, i := uint64(cell[0]-'0'), 1
		if mantissa > 9 {
			break
		}
		for ; i < 7 && cell[i]-'0' <= 9; i++ {
			mantissa = mantissa*10 + uint64(cell[i]-'0')
		}
		value := float64(int64(mantissa))
		if cell[i] == decimalMark {
			digits, n := parseLeadingDigits(binary.LittleEndian.Uint64(cell[i+1:]))
			value, i = float64(int64(mantissa*integerPowers[n]+digits))/exactPowers[n], i+1+n
		}
		if cell[i] != delimiter || isFloat32Tie(value) {
			break
		}
		values, length = append(values, value), length+i+1
	}
	return values, length
}

// maxDigits decimal digits always fit a uint64.
const maxDigits = 19

var integerPowers = [9]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// parseLeadingDigits returns the value and the number of the leading digits in eight little-endian bytes. It left-pads
// them with zeros to eight digits, and then combines adjacent groups of one, two and four digits.
func parseLeadingDigits(word uint64) (value uint64, length int) {
	const each = 0x0101010101010101
	d := word - '0'*each
	length = bits.TrailingZeros64((d|(d+(0x80-10)*each))&(0x80*each)) >> 3
	d <<= uint(64 - 8*length)
	d = (d*10 + d>>8) & 0x00ff00ff00ff00ff
	d = (d*100 + d>>16) & 0x0000ffff0000ffff
	return (d*10000 + d>>32) & 0xffffffff, length
}

// scanExponent parses an exponent such as "e-12". length is 0 if no digit follows the e.
func scanExponent(text []byte) (power, length int) {
	i, sign := 1, 1
	if i < len(text) && (text[i] == '-' || text[i] == '+') {
		if text[i] == '-' {
			sign = -1
		}
		i++
	}
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		power, length = min(power*10+int(text[i]-'0'), 1<<40), i+1
	}
	return sign * power, length
}

// divideRounded returns n/d correctly rounded. ok is false if the quotient is too near a tie to decide. It corrects the
// quotient of n's leading 53 bits by the exact remainder.
func divideRounded(n uint64, d float64) (quotient float64, ok bool) {
	high, low := float64(int64(n>>11))*0x1p11, float64(int64(n&(1<<11-1)))
	q := high / d
	correction := (math.FMA(-q, d, high) + low) / d
	quotient = q + correction*(1+0x1p-48)
	return quotient, quotient == q+correction*(1-0x1p-48)
}

// isFloat32Tie reports whether v is halfway between two normal float32s,
// where a second rounding could go the wrong way.
func isFloat32Tie(v float64) bool { return math.Float64bits(v)&(1<<29-1) == 1<<28 }

// parseWithStrconv parses a well-formed number with strconv. A value outside float64's range becomes an infinity or 0.
func parseWithStrconv(text []byte, decimalMark byte, isFloat32 bool) float64 {
	if decimalMark != '.' {
		text = bytes.Replace(text, []byte{decimalMark}, []byte{'.'}, 1)
	}
	v, _ := strconv.ParseFloat(string(text), 64)
	if isFloat32 && isFloat32Tie(v) && matrix.InRange32(v) {
		v, _ = strconv.ParseFloat(string(text), 32)
	}
	if v == 0 {
		return 0 // never -0
	}
	return v
}

// ScanIndex parses up to ten digits from text[start:], which must have more than ten bytes, and returns the offset after
// them.
func ScanIndex(text []byte, start int) (value uint64, end int) {
	value, n := parseLeadingDigits(binary.LittleEndian.Uint64(text[start:]))
	for end = start + n; n == 8 && end < start+10 && text[end]-'0' <= 9; end++ {
		value = value*10 + uint64(text[end]-'0')
	}
	return value, end
}
