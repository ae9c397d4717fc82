// Package source reads the inputs that a user names: FILE, FILE:KEY, "-", "dataset:NAME" and output directories.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"betanmf/datasets"
	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/outputdir"
	"betanmf/matio"
	"betanmf/matrix"
)

var (
	// ErrInterrupted is wrapped by the error of any work whose context ended.
	ErrInterrupted = errors.New("interrupted")
	// ErrNothingWritten is an interruption before there was anything to save.
	ErrNothingWritten = fmt.Errorf("%w; nothing was written", ErrInterrupted)
)

// Input is a matrix and its record.
type Input struct {
	*matio.Input
	Record outputdir.Source
}

// Reader reads inputs by name.
type Reader struct {
	Stdin    io.Reader       // nil for os.Stdin
	Datasets *datasets.Store // nil for datasets.UserStore

	openBlocks []*matrix.Blocks
}

// Close closes the files of the matrices that were read in blocks.
func (r *Reader) Close() {
	for _, blocks := range r.openBlocks {
		_ = blocks.Close() // it was only read
	}
}

// Read reads the named input. It returns as soon as ctx ends, even if it is blocked on a pipe.
func (r *Reader) Read(ctx context.Context, name string, o matio.Options) (Input, error) {
	var in *matio.Input
	done := make(chan error, 1)
	go func() {
		var err error
		in, err = r.open(ctx, name, o)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select { // allow the reader time to remove its temporary file
		case err = <-done:
		case <-time.After(200 * time.Millisecond):
		}
	}
	switch {
	case ctx.Err() != nil: // Ctrl-C also ends the writer of a pipe, so the input may be incomplete
		return Input{}, ErrNothingWritten
	case err != nil:
		return Input{}, err
	}
	if in.Blocks != nil {
		r.openBlocks = append(r.openBlocks, in.Blocks)
	}
	return Input{in, outputdir.Source{Name: name, Format: in.Format, Account: in.Description, Notices: in.Notices, Bytes: in.Bytes, Hash: in.Hash, Flags: []string{}}}, nil
}

func (r *Reader) open(ctx context.Context, name string, o matio.Options) (*matio.Input, error) {
	if dataset, isDataset := strings.CutPrefix(name, DatasetPrefix); isDataset {
		return cmp.Or(r.Datasets, new(datasets.UserStore())).Load(ctx, dataset, o)
	}
	if name != StandardInput {
		return matio.ReadFile(ctx, name, o)
	}
	in, err := matio.Read(ctx, cmp.Or[io.Reader](r.Stdin, os.Stdin), o)
	if err != nil {
		return nil, fmt.Errorf("standard input: %w", err)
	}
	return in, nil
}

// CorrectHint extends a reader's error for an auxiliary file, if the error suggests reader options, which apply only to the main
// input. usage is the text that named the file.
func CorrectHint(err error, usage string) error {
	switch {
	case errors.Is(err, inputerror.Mentioning("Key")):
		return optionname.Errorf("%w ({Key} is for {Input}; for this file, write %s:KEY)", err, usage)
	case errors.Is(err, inputerror.Mentioning("")):
		return optionname.Errorf("%w (the reader's options are for {Input}, so give this file a header of names and a column of labels)", err)
	}
	return err
}

// OpenDirectory is outputdir.Open, with ErrNothingWritten if ctx ends.
func OpenDirectory(ctx context.Context, dir string, threads int, otherCommands ...string) (*outputdir.Saved, error) {
	saved, err := outputdir.Open(ctx, dir, threads, otherCommands...)
	if ctx.Err() != nil {
		return nil, ErrNothingWritten
	}
	return saved, err
}
