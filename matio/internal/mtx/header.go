package mtx

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/textscan"
)

// header holds the banner and the size line of a Matrix Market file.
type header struct {
	layout, field, symmetry string
	isVector                bool // entries have one index
	rows, cols              int
	entryCount              int // the number of entries that the file lists
	sizeLine                int
}

func (h *header) isCoordinate() bool { return h.layout == "coordinate" }

func (h *header) isMirrored() bool { return h.symmetry != "general" }

func (h *header) isSkew() bool { return h.symmetry == "skew-symmetric" }

// indicesPerEntry and valuesPerEntry return the numbers of indices and values on each line.
func (h *header) indicesPerEntry() int {
	return intmath.Bit(h.isCoordinate()) * (2 - intmath.Bit(h.isVector))
}

func (h *header) valuesPerEntry() int {
	return 1 + intmath.Bit(h.field == "complex") - intmath.Bit(h.field == "pattern")
}

func (h *header) read(lines *textscan.LineReader) error {
	for seen := 0; seen < 2; {
		if !lines.Scan() {
			return cmp.Or(lines.Err, inputerror.Errorf("the file ends at line %d, before the size of the matrix: it is truncated", lines.LineNumber))
		}
		var err error
		line := bytes.TrimSpace(lines.Line)
		switch {
		case len(line) == 0, line[0] == '%' && (seen == 1 || !bytes.Contains(bytes.ToLower(line), []byte("%matrixmarket"))):
			continue
		case seen == 0:
			err = h.parseBanner(strings.Fields(strings.ToLower(string(line))))
		default:
			h.sizeLine, err = lines.LineNumber, h.parseSize(strings.Fields(string(line)))
		}
		if seen++; err != nil {
			return inputerror.Errorf("line %d (%.80q): %w", lines.LineNumber, line, err)
		}
	}
	return nil
}

func (h *header) parseBanner(words []string) error {
	if len(words) != 5 {
		return errors.New("it should be like %%MatrixMarket matrix coordinate real general")
	}
	for i, known := range [][]string{
		{"matrix", "vector"}, {"coordinate", "array"}, {"real", "double", "integer", "unsigned-integer", "complex", "pattern"},
		{"general", "symmetric", "skew-symmetric", "hermitian"},
	} {
		if !slices.Contains(known, words[i+1]) {
			return fmt.Errorf("%.40q is none of %s", words[i+1], strings.Join(known, ", "))
		}
	}
	h.isVector, h.layout, h.field, h.symmetry = words[1] == "vector", words[2], words[3], words[4]
	if h.field == "pattern" && !h.isCoordinate() {
		return errors.New("an array cannot be a pattern")
	}
	return nil
}

func (h *header) parseSize(words []string) error {
	h.cols = 1
	fields, names := []*int{&h.rows, &h.cols, &h.entryCount}, []string{"rows", "columns", "entries"}
	if !h.isCoordinate() {
		fields, names = fields[:2], names[:2]
	}
	if h.isVector {
		fields, names = slices.Delete(fields, 1, 2), slices.Delete(names, 1, 2)
	}
	sizeErr := fmt.Errorf("it should give the numbers of %s", strings.Join(names, ", "))
	if len(words) != len(fields) {
		return sizeErr
	}
	for i, word := range words {
		v, err := strconv.ParseFloat(word, 64) // R writes 1e+05
		if err != nil || v < 0 || v > 1<<53 || !textscan.IsInteger(v) {
			return sizeErr
		}
		*fields[i] = int(v)
	}
	if err := core.CheckSparseShape(h.rows, h.cols); err != nil {
		return err
	}
	switch {
	case h.isMirrored() && h.rows != h.cols:
		return fmt.Errorf("a %s matrix must be square", h.symmetry)
	case h.isCoordinate():
	case h.isMirrored():
		h.entryCount = h.rows * (h.rows + 1 - 2*intmath.Bit(h.isSkew())) / 2
	default:
		h.entryCount = h.rows * h.cols
	}
	return nil
}
