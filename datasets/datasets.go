// Package datasets provides matrices by name: seeded generators, and a catalogue of
// public sets. The command reads one as "dataset:NAME".
//
// The package guarantees the following:
//   - A generator gives the same bits for the same parameters, at any thread count.
//   - No public data is part of the program. A Store finds or downloads its files.
//   - A file is used only if it has the catalogue's SHA-256, unless it is Converted.
//   - Only a Store that has a Mirror uses the network.
package datasets

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/matio"
)

// Dataset is a named matrix. It has either Files or a generator.
type Dataset struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Rows and Cols are its shape. For a generator, they are the defaults.
	Rows int `json:"rows"`
	Cols int `json:"cols"`
	// SamplesInColumns is true if the samples are the columns, and false if they are the rows.
	SamplesInColumns bool   `json:"samples_in_columns"`
	Citation         string `json:"citation,omitempty"`
	// Terms are the terms of use, as far as the source states them.
	Terms string `json:"terms,omitempty"`
	Files []File `json:"files,omitempty"`
	// Takes lists the fields of Params that the generator uses, in lower case.
	Takes []string `json:"parameters,omitempty"`

	read     reader
	generate generator
}

// reader reads a matrix from a set's files.
type reader func(ctx context.Context, paths []string, o matio.Options) (*matio.Input, error)

// All returns the generators, and then the public sets.
func All() []Dataset { return append(listGenerators(), listPublicSets()...) }

// Find returns the named data set, or an error that lists the names.
func Find(name string) (Dataset, error) {
	all := All()
	isSame := func(d Dataset) bool { return strings.EqualFold(d.Name, strings.ReplaceAll(name, "_", "-")) }
	if i := slices.IndexFunc(all, isSame); i >= 0 {
		return all[i], nil
	}
	var names []string
	for _, d := range all {
		names = append(names, d.Name)
	}
	return Dataset{}, inputerror.Errorf("there is no data set %q; the choice is: %s", name, strings.Join(names, ", "))
}

// Generated reports whether the set needs no file.
func (d Dataset) Generated() bool { return d.generate != nil }

// Load returns a new copy of the named matrix. Of the options, it uses only Precision, Threads, Sparse and, for
// audio, Audio.
func (s Store) Load(ctx context.Context, name string, o matio.Options) (*matio.Input, error) {
	d, err := Find(name)
	if err != nil {
		return nil, err
	}
	o = matio.Options{Precision: o.Precision, Threads: o.Threads, Sparse: o.Sparse, Audio: o.Audio}
	var in *matio.Input
	if d.Generated() {
		in, err = d.Generate(ctx, Params{}, o)
	} else {
		in, err = s.readFiles(ctx, d, o)
	}
	if err != nil {
		return nil, err
	}
	rows, cols := in.X().Dims()
	in.Format, in.SamplesInColumns = "dataset", d.SamplesInColumns
	in.Description = fmt.Sprintf("%d×%d data set: %s", rows, cols, d.Description)
	return in, nil
}

func (s Store) readFiles(ctx context.Context, d Dataset, o matio.Options) (*matio.Input, error) {
	paths, err := s.Fetch(ctx, d)
	if err != nil {
		return nil, err
	}
	in, err := d.read(ctx, paths, o)
	if err != nil {
		return nil, err
	}
	// A converted file has no enforced checksum, so its shape is checked instead.
	if rows, cols := in.X().Dims(); d.Files[0].Converted() && (rows != d.Rows || cols != d.Cols) {
		return nil, inputerror.Errorf("%s is %d×%d, and the data set %s is %d×%d; it must be %s", paths[0], rows, cols, d.Name, d.Rows, d.Cols, d.Files[0].Recipe)
	}
	return in, nil
}
