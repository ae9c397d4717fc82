package matio

import "betanmf/matio/internal/core"

// The option types are declared in package core, which the readers of all formats share. For their
// fields, run "go doc betanmf/matio/internal/core.Options" or see docs/inputs.md.
type (
	// Options configures a read. The zero value infers everything from the file.
	Options core.Options
	// TableOptions resolves what a text table leaves ambiguous.
	TableOptions = core.TableOptions
	// LongOptions names the columns of a long table, which has a row for each entry.
	LongOptions = core.LongOptions
	// Absent is the meaning of an entry that a long table does not list.
	Absent = core.Absent
	// RawOptions describes a file of raw binary numbers.
	RawOptions = core.RawOptions
	// Complex selects how complex entries become real.
	Complex = core.Complex
	// BandAxis is the axis of a three-dimensional array that holds the bands.
	BandAxis = core.BandAxis
	// ImageShape is the height and width of an image.
	ImageShape = core.ImageShape
	// Size describes a matrix to Options.Stream before it is read.
	Size = core.Size
)

// The values of Absent, Complex and BandAxis.
const (
	AbsentZero, AbsentMissing = core.AbsentZero, core.AbsentMissing
	Magnitude, Power          = core.Magnitude, core.Power
	BandsFirst, BandsLast     = core.BandsFirst, core.BandsLast
)
