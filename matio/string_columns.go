package matio

import (
	"context"
	"io"

	"betanmf/matio/internal/core"
	"betanmf/matio/internal/h5"
	"betanmf/matio/internal/table"
)

// ReadStringColumn reads rows of strings, such as the groups of the samples. For a text table, it returns every cell.
// For an AnnData file, it returns a header, and then the index and the named column of obs. It returns nil for any other
// format.
func ReadStringColumn(ctx context.Context, r io.Reader, column string) ([][]string, error) {

	src, err := core.OpenSource(ctx, r, core.Options{SkipHash: true})
	if err != nil {
		return nil, err
	}
	defer src.Close()
	switch f, err := detectFormat(src, core.Options{}); {
	case err != nil:
		return nil, err
	case f.name == "table":
		return table.ReadStringColumn(src)
	case f.name != "hdf5":
		return nil, nil
	}
	return h5.ReadObsColumn(ctx, src, column)
}
