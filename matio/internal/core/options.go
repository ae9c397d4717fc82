package core

import (
	"errors"
	"slices"
	"strings"

	"betanmf/audio"
	"betanmf/internal/inputerror"
	"betanmf/matrix"
)

// Options configures a read. The zero value infers everything from the file.
type Options struct {
	// Precision is the precision that the caller will compute in. With matrix.F32, the result is still F64 if a value is
	// outside float32's normal range; every entry then has at least float32's 24 bits.
	Precision matrix.Precision
	// Lossless raises Precision to matrix.F64, unless the file has a binary type
	// that float32 holds exactly.
	Lossless bool
	// Threads is the maximum number of CPU threads. Zero means every core.
	Threads int
	// Sparse allows the result to be Input.Sparse. It is so for a sparse format, and for any other input with at most 20%
	// nonzeros, which is then never stored dense.
	Sparse bool
	// Stream, unless it is nil, decides whether a matrix stays in its file as Input.Blocks. That is possible for real
	// entries in an uncompressed .npy, raw or HDF5 file.
	Stream func(Size) bool
	// SkipHash skips hashing the file of Input.Blocks, and leaves Input.Hash empty.
	SkipHash bool
	// Key names the variable, array, sheet, layer or 10x feature type to read.
	Key string
	// DefaultKey replaces an empty Key, so that a file is read like an earlier one. It is ignored if the file has no such
	// matrix, except for AnnData and loom, whose layers differ in meaning.
	DefaultKey string
	// RowLabels and ColLabels, unless nil, label the matrix. A list may begin with a header.
	RowLabels, ColLabels []string
	// AsMissing and AsZero list the codes that stand for a missing entry and for 0. A number, such
	// as "-999", applies to any format. Text applies to tables, and a final * matches any ending.
	AsMissing, AsZero []string
	// BandAxis selects the axis of a three-dimensional array that holds the bands.
	BandAxis BandAxis
	// Complex selects how complex entries become real.
	Complex Complex

	Table TableOptions
	Raw   RawOptions
	// Audio configures the spectrogram of a WAV file. KeepSound also sets Input.Sound.
	Audio     audio.Analysis
	KeepSound bool

	spool *Spool // nil except during a conversion
}

// TableOptions resolves what a text table leaves ambiguous.
type TableOptions struct {
	// Header, unless it is nil, specifies whether the first row names the columns.
	Header *bool
	// Labels is the number of leading columns that label the rows. Every other
	// column is then data.
	Labels *int
	// Delimiter separates the cells. ' ' stands for any run of spaces and tabs.
	Delimiter byte
	// Decimal is the decimal mark, '.' or ','. The other may then group thousands.
	Decimal byte
	// Skip is the number of lines to skip before the table.
	Skip int
	// Drop lists columns to exclude, by name or else by 1-based number.
	Drop []string
	// DropRows lists rows to exclude, by label or else by 1-based number. Like Drop, it also applies to formats other than
	// tables.
	DropRows []string
	// ShortHeader, unless it is nil, specifies whether a header that seems to fit the rows lacks the cell above the labels.
	ShortHeader *bool
	// DefaultDecimal replaces Decimal if no number in the table shows the notation.
	DefaultDecimal byte
	// KeepAll treats rows and columns as data even if they look like totals, counters or coordinates. It also disables the
	// detection of long tables.
	KeepAll bool
	// Long, unless nil, pivots a table that has a row for each entry.
	Long *LongOptions
}

// RawOptions describes a file of raw binary numbers. Setting any field selects that format.
type RawOptions struct {
	Rows, Cols int
	// Dtype is NumPy's name for the type of the entries, as in "float32", "uint16" or ">f8". The default byte order is
	// little-endian.
	Dtype string
	// ColumnMajor is true if the file is stored column by column.
	ColumnMajor bool
}

func (o Options) Validate() error {
	if !slices.Contains([]Complex{"", Magnitude, Power, KeepComplex}, o.Complex) {
		return inputerror.NewValueError("Complex", o.Complex, "magnitude or power")
	}
	if o.BandAxis != "" {
		if err := inputerror.CheckOneOf("BandAxis", o.BandAxis, BandsFirst, BandsLast); err != nil {
			return err
		}
	}
	return errors.Join(o.Table.validate(), o.Table.Long.validate(), o.validateCodes(), o.Audio.Check())
}

// PrecisionFor returns the precision in which entries of the type t are stored, which depends on Lossless.
func (o Options) PrecisionFor(t Dtype) matrix.Precision {
	if o.Lossless && t.Size > 2 && t.Code != "f4" {
		return matrix.F64
	}
	return o.Precision
}

// HasLayoutOptions reports whether t has an option that only tables take.
func HasLayoutOptions(t TableOptions) bool {
	return t.Header != nil || t.Labels != nil || t.Delimiter != 0 || t.Decimal != 0 || t.Skip != 0 || t.ShortHeader != nil || t.Long != nil
}

func (t TableOptions) validate() error {
	switch {
	case t.Labels != nil && *t.Labels < 0:
		return inputerror.NewRangeError("Table.Labels", *t.Labels, "at least 0")
	case t.Long != nil && (t.Labels != nil || len(t.Drop) > 0):
		return inputerror.Errorf("{Table.Long} names the three columns that are read; leave out {Table.Labels} and {Table.Drop}")
	case t.Skip < 0:
		return inputerror.NewRangeError("Table.Skip", t.Skip, "at least 0")
	case t.Decimal != 0 && t.Decimal != '.' && t.Decimal != ',':
		return inputerror.NewValueError("Table.Decimal", t.Decimal, "point or comma")
	case t.Delimiter >= 0x80 || strings.IndexByte("\r\n\"#.+-eE0123456789", t.Delimiter) >= 0:
		return inputerror.NewOptionError("Table.Delimiter", t.Delimiter, "an ASCII character that is not part of a number", "%q cannot separate cells; give {Table.Delimiter} another character", t.Delimiter)
	}
	return nil
}

// CheckApplicable returns an error for options that the named format does not take.
func (o Options) CheckApplicable(format string, hasKeys, isTabular bool) error {
	switch {
	case o.Raw != (RawOptions{}):
		return inputerror.Errorf("this %s file gives its own shape and type; leave out {Raw.Rows}, {Raw.Dtype} and {Raw.ColumnMajor}", format)
	case HasLayoutOptions(o.Table) && !isTabular:
		return inputerror.Errorf("{Table.Header=true}, {Table.Header=false}, {Table.ShortHeader}, {Table.Labels}, {Table.Long}, {Table.Delimiter}, {Table.Decimal} and {Table.Skip} are for text tables, and this file is %s; leave them out", format)
	case o.Key != "" && !hasKeys:
		return inputerror.Errorf("{Key} picks one of several matrices, and this %s file has one; leave it out", format)
	}
	return nil
}

// GetSpool returns the directory for the temporary files of a conversion, or nil.
func (o Options) GetSpool() *Spool { return o.spool }

// WithSpool returns a copy of o that has the spool s, which may be nil.
func (o Options) WithSpool(s *Spool) Options {
	o.spool = s
	return o
}

// LongOptions names the columns of a long table, by name or else by 1-based number.
type LongOptions struct {
	Row, Column, Value string
	// Absent is the meaning of a pair that the table does not list. If it is empty, it is inferred from the table.
	Absent Absent
}

// Absent is the meaning of an entry that a long table does not list.
type Absent string

// The values of Absent.
const (
	AbsentZero    Absent = "zero"
	AbsentMissing Absent = "missing"
)

func (o *LongOptions) validate() error {
	if o == nil || o.Absent == "" {
		return nil
	} else if o.Row+o.Column+o.Value == "" {
		return inputerror.Errorf("{Table.Long.Absent} is for a long table; give {Table.Long} too")
	}
	return inputerror.CheckOneOf("Table.Long.Absent", o.Absent, AbsentZero, AbsentMissing)
}
