package parquet

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"

	"betanmf/internal/intmath"
	"betanmf/matio/internal/table"
	"betanmf/matio/internal/textscan"
)

// column converts the values of a Parquet column according to its logical type.
type column struct {
	*parquet.Column
	isNumeric bool
	isLabel   bool                        // its text is never a number
	isPlain   bool                        // its values need no conversion but a cast
	toNumber  func(parquet.Value) float64 // nil unless it is numeric
	toText    func(parquet.Value) string
}

func newColumn(stored *parquet.Column) column {
	c := column{Column: stored}
	if !stored.Leaf() {
		return c
	}
	kind := stored.Type().Kind()
	var logical pq.LogicalTypeValue
	if t := stored.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	c.toText = func(v parquet.Value) string { return strconv.FormatFloat(c.toNumber(v), 'g', -1, 64) }
	clock := func(unit pq.TimeUnit, layout func(time.Time) string) {
		perSecond := int64(time.Second / unit.Value.Duration())
		c.toText = func(v parquet.Value) string {
			return layout(time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*(1e9/perSecond)).UTC())
		}
	}
	switch t := logical.(type) {
	case *pq.DateType:
		c.toText = func(v parquet.Value) string { return table.FormatTime(time.Unix(int64(v.Int32())*86400, 0).UTC()) }
	case *pq.TimestampType:
		clock(t.Unit, table.FormatTime)
	case *pq.TimeType:
		clock(t.Unit, func(t time.Time) string { return t.Format(time.TimeOnly + ".999999999") })
	case *pq.UUIDType:
		c.toText = func(v parquet.Value) string { return fmt.Sprintf("%x", v.ByteArray()) }
	case *pq.DecimalType:
		c.toNumber = func(v parquet.Value) float64 { return decodeDecimal(v, int(t.Scale)) }
	case *pq.Float16Type:
		c.toNumber = func(v parquet.Value) float64 {
			return float64(float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32())
		}
	default:
		integer, _ := logical.(*pq.IntType)
		c.usePhysicalType(kind, integer != nil && !integer.IsSigned)
	}
	c.isNumeric = c.toNumber != nil
	return c
}

func (c *column) usePhysicalType(kind parquet.Kind, unsigned bool) {
	c.toText, c.isPlain = parquet.Value.String, !unsigned
	switch {
	case kind == parquet.Boolean:
		c.toNumber = func(v parquet.Value) float64 { return float64(intmath.Bit(v.Boolean())) }
		c.toText, c.isPlain = func(v parquet.Value) string { return strconv.Itoa(intmath.Bit(v.Boolean())) }, false
	case kind == parquet.Int32 && unsigned:
		c.toNumber = func(v parquet.Value) float64 { return float64(v.Uint32()) }
		c.toText = func(v parquet.Value) string { return strconv.FormatUint(uint64(v.Uint32()), 10) }
	case kind == parquet.Int64 && unsigned:
		c.toNumber = func(v parquet.Value) float64 { return float64(v.Uint64()) }
		c.toText = func(v parquet.Value) string { return strconv.FormatUint(v.Uint64(), 10) }
	case kind == parquet.Int32:
		c.toNumber = func(v parquet.Value) float64 { return float64(v.Int32()) }
	case kind == parquet.Int64:
		c.toNumber = func(v parquet.Value) float64 { return float64(v.Int64()) }
	case kind == parquet.Float:
		c.toNumber = func(v parquet.Value) float64 { return float64(v.Float()) }
	case kind == parquet.Double:
		c.toNumber = parquet.Value.Double
		c.toText = func(v parquet.Value) string { return strconv.FormatFloat(v.Double(), 'g', -1, 64) }
	case kind == parquet.Int96: // Spark's time: nanoseconds and a Julian day
		c.toText = func(v parquet.Value) string {
			t := v.Int96()
			return table.FormatTime(time.Unix((int64(t[2])-2440588)*86400, int64(t[1])<<32|int64(t[0])).UTC())
		}
	}
}

func decodeDecimal(v parquet.Value, scale int) float64 {
	whole := new(big.Int)
	switch v.Kind() {
	case parquet.Int32:
		whole.SetInt64(int64(v.Int32()))
	case parquet.Int64:
		whole.SetInt64(v.Int64())
	default: // big-endian two's complement
		raw := v.ByteArray()
		if whole.SetBytes(raw); len(raw) > 0 && raw[0] >= 0x80 {
			whole.Sub(whole, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
		}
	}
	number, _ := textscan.ParsePlain(fmt.Appendf(nil, "%de%d", whole, -scale), '.', false)
	return number
}
