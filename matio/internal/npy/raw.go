package npy

import (
	"context"
	"fmt"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/matio/internal/core"
)

func ReadRaw(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	a, err := core.NewRawArray(o.Raw)
	if err != nil {
		return nil, err
	}
	a.SampleReader, a.InFile = src.OpenSampleReader(0), core.FileVector{Dtype: a.Dtype, File: src.Reopen(o)}
	in, err := a.Read(ctx, src, src.ContentSize, o, func(size int64) error {
		return inputerror.Errorf("a %d×%d matrix of %s is %.0f bytes, but the file has %d; %s", a.Rows, a.Cols, a.Dtype, a.ByteCount(), size, suggestShapes(a, size))
	})
	if err == nil {
		in.Description = "raw array of " + a.String() + in.Description
	}
	return in, err
}

// suggestShapes describes the changes to the type or to one dimension of a that would give it size bytes.
func suggestShapes(a core.Array, size int64) string {
	var fits []string
	for _, t := range core.Dtypes {
		if (core.Array{Rows: a.Rows, Cols: a.Cols, Dtype: t}).ByteCount() == float64(size) {
			fits = append(fits, optionname.Sprintf("{Raw.Dtype=%s}", t.Name))
			break
		}
	}
	entries := int(size) / a.Dtype.Size
	if entries > 0 && entries*a.Dtype.Size == int(size) {
		if entries%a.Cols == 0 {
			fits = append(fits, optionname.Sprintf("{Raw.Rows=%dx%d}", entries/a.Cols, a.Cols))
		}
		if entries%a.Rows == 0 {
			fits = append(fits, optionname.Sprintf("{Raw.Rows=%dx%d}", a.Rows, entries/a.Rows))
		}
		if len(fits) == 0 {
			fits = append(fits, fmt.Sprintf("a shape of %d entries", entries))
		}
	}
	if len(fits) == 0 {
		return optionname.Sprintf("no shape fits that in %s: the file is truncated, has a header, or has another {Raw.Dtype}", a.Dtype)
	}
	return strings.Join(fits, " or ") + " would fit"
}
