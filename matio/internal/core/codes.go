package core

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// ValueCodes holds the parsed Options.AsMissing and Options.AsZero.
type ValueCodes struct {
	texts           []textCode
	numbers, values []float64 // the numeric codes, and the value of each
}

type textCode struct {
	text     []byte
	isPrefix bool
	value    float64
}

// GetCodes parses AsMissing and AsZero. It returns nil if both are empty.
func (o Options) GetCodes() *ValueCodes {
	if len(o.AsMissing)+len(o.AsZero) == 0 {
		return nil
	}
	codes := &ValueCodes{}
	for i, code := range slices.Concat(o.AsMissing, o.AsZero) {
		value := 0.0
		if i < len(o.AsMissing) {
			value = math.NaN()
		}
		if number, err := strconv.ParseFloat(code, 64); err == nil && !math.IsNaN(number) {
			// The entries may have been rounded to float32, by the file or by the reader.
			codes.numbers, codes.values = slices.Insert(codes.numbers, 0, number, float64(float32(number))), slices.Insert(codes.values, 0, value, value)
		} else {
			text, isPrefix := strings.CutSuffix(code, "*")
			if text == "" {
				text, isPrefix = code, false
			}
			codes.texts = append(codes.texts, textCode{[]byte(text), isPrefix, value})
		}
	}
	return codes
}

func (o Options) validateCodes() error {
	for _, code := range o.AsMissing {
		if number, err := strconv.ParseFloat(code, 64); err == nil && number == 0 {
			return inputerror.Errorf("{AsMissing} is %s; give {Zeros=missing} to make zeros missing", code)
		}
		if slices.Contains(o.AsZero, code) {
			return inputerror.Errorf("{AsMissing} and {AsZero} both have %q; give it to one", code)
		}
	}
	return nil
}

// LookUp returns the value of a cell that is a text code, in any letter case. c may be nil.
func (c *ValueCodes) LookUp(cell []byte) (value float64, isCode bool) {
	if c == nil {
		return 0, false
	}
	for _, code := range c.texts {
		if bytes.EqualFold(cell, code.text) || code.isPrefix && len(cell) > len(code.text) && bytes.EqualFold(cell[:len(code.text)], code.text) {
			return code.value, true
		}
	}
	return 0, false
}

// HasNumber reports whether v is a numeric code. c may be nil.
func (c *ValueCodes) HasNumber(v float64) bool { return c != nil && slices.Contains(c.numbers, v) }

// ReplaceNumbers replaces the entries of x that are numeric codes, and reports whether there are such codes.
func (c *ValueCodes) ReplaceNumbers(x matrix.Matrix, threads int) bool {
	if c == nil || len(c.numbers) == 0 {
		return false
	}

	x.Apply(threads, func(_, _ int, v float64) float64 {
		if i := slices.Index(c.numbers, v); i >= 0 && v != 0 {
			return c.values[i]
		}
		return v
	})
	return true
}
