// Package core is what the readers of all formats share. It has the options, the decompressed Source and the
// Result, and it turns parsed or binary entries into a matrix in memory, in its file, or in a conversion's Spool.
package core

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"betanmf/audio"
	"betanmf/internal/optionname"
	"betanmf/matrix"
)

// Result is what the reader of a format returns. matio.Input documents the fields that both have.
type Result struct {
	X matrix.Matrix
	// Complex replaces X if complex entries are kept, for matio.ReadCompressed.
	Complex *matrix.Compressed[complex128]
	// Table is nil unless the rows and columns of X are those of a table.
	Table *TableInfo

	Format, Description string
	Notices             []string
	SamplesInColumns    bool
	Sound               *audio.Sound
	Image               ImageShape
	Bytes               int64
	Hash                string

	listedCount int // the number of entries in the file, if X is a sparse *matrix.Blocks
}

// TableInfo is what the steps after reading need to know about a table.
type TableInfo struct {
	// DataColumns has the index in the file of each column of the matrix.
	DataColumns []int
	// IsAllData is true if the file declares which rows and columns are data.
	IsAllData bool
	// SkippedRows has the labels in TableOptions.DropRows that the parser found and skipped.
	SkippedRows []string
	// DashCount of the MissingCount missing entries are dashes, and Dash is one of them.
	MissingCount, DashCount int
	Dash                    string
}

// InBlocksOf precedes "rows" or "columns" at the end of the description of a *matrix.Blocks.
const InBlocksOf = "; read in blocks of "

// AddNotice appends a notice. format may have the placeholders of package optionname.
func (in *Result) AddNotice(format string, args ...any) {
	in.Notices = append(in.Notices, optionname.Sprintf(format, args...))
}

// Dims returns the shape of X or Complex.
func (in *Result) Dims() (rows, cols int) {
	if in.Complex != nil {
		return in.Complex.Rows, in.Complex.Cols
	}
	return in.X.Dims()
}

// CountNonzeros returns the number of nonzeros of a sparse result.
func (in *Result) CountNonzeros() int {
	if in.Complex != nil {
		return len(in.Complex.Values)
	}
	return matrix.Stored(in.X)
}

func (in *Result) isInBlocks() bool {
	_, isBlocks := in.X.(*matrix.Blocks)
	return isBlocks
}

// DescribeAsSparse prefixes the description of a sparse result with kind and its density.
func (in *Result) DescribeAsSparse(kind string) {
	in.Description = kind + ", " + in.FormatDensity() + in.Description
}

// FormatDensity returns the number and the percentage of stored entries.
func (in *Result) FormatDensity() string {
	rows, cols := in.Dims()
	count, noun := in.listedCount, "stored value" // counting the nonzeros would read the file
	if !in.isInBlocks() {
		count, noun = in.CountNonzeros(), "nonzero"
	}
	return fmt.Sprintf("%s (%.3g%%)", english.Plural(count, noun, noun+"s"), 100*float64(count)/float64(rows)/float64(cols))
}
