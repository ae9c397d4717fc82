package matio

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/h5"
	"betanmf/matio/internal/mat"
	"betanmf/matio/internal/mtx"
	"betanmf/matio/internal/npy"
	"betanmf/matio/internal/parquet"
	"betanmf/matio/internal/table"
	"betanmf/matio/internal/textscan"
	"betanmf/matio/internal/wav"
)

// format is a file format. A new one needs a package with its read function, and a row in formats.
type format struct {
	name    string
	matches func(head []byte) bool
	// read returns a description that follows the shape, as in "6×4 " + "table, tab-separated".
	read func(context.Context, *core.Source, core.Options) (*core.Result, error)
	// hasKeys and isTabular are true if Options.Key and Options.Table apply, respectively.
	hasKeys, isTabular bool
	// hint replaces the default advice in the error for an unsupported format.
	hint string
}

// formats are tried in order, and a file that matches none is a text table. A format without a read function is listed
// so that it is rejected by name.
var formats []format

// The ZIP reader refers to formats, so a variable initializer would be an initialization cycle.
func init() {
	formats = []format{
		{name: "npy", matches: core.MatchPrefix(npy.Magic), read: npy.Read},
		{name: "mtx", matches: matchText(`(?i)^\s*%%?MatrixMarket|%%MatrixMarket\s+matrix`), read: mtx.Read},
		{name: "hdf5", matches: h5.Matches, read: h5.Read, hasKeys: true},
		{name: "wav", matches: wav.Matches, read: wav.Read},
		{name: "mat", matches: mat.MatchesLevel5, read: mat.ReadLevel5, hasKeys: true},
		{name: "mat", matches: mat.MatchesLevel4, read: mat.ReadLevel4, hasKeys: true},
		{name: "octave", matches: matchText(`^(# Created by Octave.*\s+)?# name: \w+\s+# type: `), read: mat.ReadOctave, hasKeys: true},
		{name: "gct", matches: matchText(`^\s*"?#1\.[23]"?[\s,;"]*[\r\n]`), read: table.ReadGCT, isTabular: true},
		{name: "zip", matches: core.MatchPrefix("PK\x03\x04"), read: readZIP, hasKeys: true, isTabular: true},
		{name: "parquet", matches: core.MatchPrefix("PAR1\x15"), read: parquet.Read, isTabular: true},
		{name: "a MATLAB file that is truncated or corrupt", hint: "download or save it again", matches: matchText(`^MATLAB \d\.\d MAT-file`)},
		{name: "an Excel 97 workbook, or one with a password", hint: "save it as .xlsx or CSV", matches: core.MatchPrefix("\xd0\xcf\x11\xe0")},
		{name: "an Arrow or Feather file", matches: core.MatchPrefix("ARROW1\x00")},
		{name: "compressed audio (MP3, FLAC or Ogg)", matches: core.MatchPrefix("ID3\x02", "ID3\x03", "ID3\x04", "fLaC\x00", "OggS\x00"), hint: "convert it, as in: ffmpeg -i IN OUT.wav"},
		{name: "an R data file", matches: core.MatchPrefix("X\n\x00\x00", "RDX2\n", "RDX3\n")},
		{name: "an xz archive", hint: "unpack it", matches: core.MatchPrefix("\xfd7zXZ\x00")},
		{name: "a tar archive", hint: "unpack it", matches: func(head []byte) bool { return len(head) > 263 && string(head[256:262]) == "\x00ustar" }},
		{name: "a PDF, HTML or XML document", matches: matchText(`(?i)^\s*(%PDF-|<!doctype|<html|<\?xml)`)},
		{name: "a Git LFS pointer", hint: "fetch the file with git lfs pull", matches: core.MatchPrefix("version https://git-lfs")},
	}
}

// matchText returns a function that matches the head of a file, decoded as text, against pattern.
func matchText(pattern string) func([]byte) bool {
	re := regexp.MustCompile(pattern)
	return func(head []byte) bool {
		text, _ := io.ReadAll(textscan.DecodeText(bytes.NewReader(head))) // reading from memory cannot fail
		return re.Match(text)
	}
}

// detectFormat returns the format of src, or an error if o has options that the format does not take.
func detectFormat(src *core.Source, o core.Options) (format, error) {
	head, err := src.PeekHead()
	if err != nil {
		return format{}, err
	}
	if len(head) == 0 {
		return format{}, inputerror.Errorf("the file is empty")
	}
	f := format{name: "table", read: table.Read, isTabular: true}
	known := slices.IndexFunc(formats, func(f format) bool { return f.matches(head) })
	switch {
	case o.Raw != (core.RawOptions{}) && (known < 0 || o.IsRawOfSize(src.ContentSize)):
		f, o.Raw = format{name: "raw", read: npy.ReadRaw}, core.RawOptions{}
	case known >= 0 && formats[known].read == nil:
		return f, inputerror.Errorf("this is %s, which betanmf cannot read; %s", formats[known].name, cmp.Or(formats[known].hint, "save the matrix as CSV, .npy or Matrix Market"))
	case known >= 0:
		f = formats[known]
	}
	return f, o.CheckApplicable(f.name, f.hasKeys, f.isTabular)
}
