package core

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"

	"betanmf/internal/inputerror"
)

// ChunkEntries is the number of entries in one task. They stay in the cache between reading, hashing and conversion.
const ChunkEntries = 1 << 16

// Array describes a dense binary matrix, such as the body of a .npy file.
type Array struct {
	Rows, Cols   int
	Dtype        Dtype
	ColumnMajor  bool
	SampleReader io.ReaderAt // random access to the entries for sampling their density, or nil
	InFile       FileVector  // the entries in a file that can be read in blocks, if File is not nil
}

// ByteCount returns the size of the entries, as a float64 so that a corrupt shape cannot overflow it.
func (a Array) ByteCount() float64 { return float64(a.Rows) * float64(a.Cols) * float64(a.Dtype.Size) }

func (a Array) String() string {
	if a.ColumnMajor {
		return a.Dtype.String() + ", stored column by column"
	}
	return a.Dtype.String() + ", stored row by row"
}

// Read reads the matrix from r, which has size bytes left, or UnknownSize. If r has the wrong length, it returns the
// result of newSizeError for that length.
func (a Array) Read(ctx context.Context, r io.Reader, size int64, o Options, newSizeError func(size int64) error) (*Result, error) {
	if size != UnknownSize && float64(size) != a.ByteCount() {
		return nil, newSizeError(size)
	}
	if a.Rows == 0 || a.Cols == 0 {
		return nil, NewEmptyMatrixError(a.Rows, a.Cols)
	}
	if a.Dtype.IsComplex() {
		return a.readComplex(ctx, r, o, newSizeError)
	}
	o.Precision = o.PrecisionFor(a.Dtype)
	if in, err := a.openInBlocks(o); in != nil || err != nil {
		return in, err
	}
	g, err := a.NewBuilder(o)
	if err == nil {
		err = a.forEachPart(ctx, r, o, newSizeError, g.Add)
	}
	if err != nil {
		return nil, err
	}
	x, err := g.Finish()
	return &Result{X: x}, err
}

// ReadDescribed is Read for a reader whose length has been checked. It prefixes the result's description with
// description.
func (a Array) ReadDescribed(ctx context.Context, r io.Reader, o Options, description string) (*Result, error) {
	in, err := a.Read(ctx, r, UnknownSize, o, func(int64) error { return NewCorruptFileError("file", io.ErrUnexpectedEOF) })
	if err == nil {
		in.Description = description + in.Description
	}
	return in, err
}

// looksDense reports whether a sample of a large array is over 40% nonzero. Such an array is read directly into a dense
// matrix.
func (a Array) looksDense() bool {
	if a.SampleReader == nil || a.Rows*a.Cols < 4*ChunkEntries {
		return false
	}
	stored := allocateAligned(sampleRunLength * a.Dtype.Size)
	nonzeros, entries, err := a.countSampleNonzeros(sampleRunCount, func(into []float64, from int) error {
		_, err := a.SampleReader.ReadAt(stored, int64(from*a.Dtype.Size))
		Decode(into, stored, a.Dtype)
		return err
	})
	return err == nil && 5*nonzeros > 2*entries
}

// A density sample has sampleRunCount runs of sampleRunLength consecutive entries.
const sampleRunCount, sampleRunLength = 256, 16

// countSampleNonzeros counts the nonzeros in runs of entries at fixed pseudorandom offsets.
func (a Array) countSampleNonzeros(runs int, read func(into []float64, from int) error) (nonzeros, entries int, err error) {
	total := a.Rows * a.Cols
	random, values := rand.New(rand.NewPCG(0, 0)), make([]float64, min(sampleRunLength, total))
	for ; runs > 0 && err == nil; runs-- {
		err = read(values, random.IntN(total-len(values)+1))
		_, found := markNonzeros(values)
		nonzeros, entries = nonzeros+found, entries+len(values)
	}
	return nonzeros, entries, err
}

func (a Array) readComplex(ctx context.Context, r io.Reader, o Options, newSizeError func(size int64) error) (*Result, error) {
	if err := o.CheckComplexAllowed(); err != nil {
		return nil, err
	}
	if o.Complex != KeepComplex {
		realArray := Array{Rows: a.Rows, Cols: a.Cols, Dtype: HostDtype("f8"), ColumnMajor: a.ColumnMajor}
		in, err := realArray.Read(ctx, o.Complex.convertStream(r, a.Dtype.partDtype()), UnknownSize, o, func(size int64) error { return newSizeError(size/8*int64(a.Dtype.Size) + size%8) })
		if err == nil {
			in.Description = o.Complex.describe()
		}
		return in, err
	}
	s := SparseArrays{Rows: a.Rows, Cols: a.Cols}
	if err := cmp.Or(CheckSparseShape(a.Rows, a.Cols), CheckEntryMemory(a.Rows*a.Cols, 24)); err != nil {
		return nil, err
	}
	if err := s.ReadValues(ctx, Vector{Name: "the array", Reader: r, Dtype: a.Dtype, Length: a.Rows * a.Cols}, o); err != nil {
		return nil, err
	}
	for e := range a.Rows * a.Cols {
		i, j := e/a.Cols, e%a.Cols
		if a.ColumnMajor {
			i, j = e%a.Rows, e/a.Rows
		}
		s.RowIndices, s.Indices = append(s.RowIndices, int32(i)), append(s.Indices, int32(j))
	}
	return s.Build(o)
}

// forEachPart splits r into parts, converts them to native byte order, and calls do for them concurrently.
func (a Array) forEachPart(ctx context.Context, r io.Reader, o Options, newSizeError func(size int64) error, do func(*ArrayPart) error) error {
	next, total, step := 0, a.Rows*a.Cols, a.GetChunkLength(o)
	fetch := func(c *ArrayPart) (bool, error) {
		count := min(step, total-next)
		if cap(c.Data) < count*a.Dtype.Size {
			c.Data = allocateAligned(count * a.Dtype.Size)
		}
		c.Start, c.Dtype, c.Data = next, a.Dtype, c.Data[:count*a.Dtype.Size]
		c.completeRead, next = reserveRead(r, c.Data), next+count
		return count > 0, nil
	}
	work := func(p *ArrayPart) error {
		if n, err := p.completeRead(); err != nil {
			return err
		} else if n < len(p.Data) {
			return newSizeError(int64(p.Start*a.Dtype.Size + n))
		}
		a.Dtype.swapBytes(p.Data)
		return do(p)
	}
	if err := RunPipeline(ctx, o.Threads, fetch, work, nil); err != nil {
		return err
	}
	// The limit ensures that an endless stream is rejected too.
	extra, err := io.Copy(io.Discard, io.LimitReader(r, maxSurplusBytes))
	switch {
	case err != nil:
		return err
	case extra == maxSurplusBytes:
		return inputerror.Errorf("the input continues far past the end of a %d×%d matrix of %s; check its shape", a.Rows, a.Cols, a.Dtype)
	case extra > 0:
		return newSizeError(int64(a.ByteCount()) + extra)
	}
	return nil
}

// maxSurplusBytes is the maximum number of bytes after the end of an array that are counted for the error message.
const maxSurplusBytes = 256 << 20

// GetChunkLength returns the number of entries in a task. A large array has larger tasks, because hashing is serialized.
// A column-major task has several columns if memory allows, so that it writes whole cache lines of the matrix.
func (a Array) GetChunkLength(o Options) int {
	if o.spool != nil {
		return ChunkEntries
	}
	if !a.ColumnMajor {
		return ChunkEntries * min(max(a.Rows*a.Cols/ChunkEntries/1024, 1), 4)
	}
	return max(ChunkEntries, min(128*a.Rows, max(1<<20, a.Rows*a.Cols/256)))
}

// NewRawArray returns the array that r describes.
func NewRawArray(r RawOptions) (Array, error) {
	if r.Rows < 1 || r.Cols < 1 || r.Dtype == "" {
		return Array{}, inputerror.Errorf("raw binary needs both its shape and its type, as in {Raw.Rows=1000x50} {Raw.Dtype=float32}")
	}
	t, err := ParseDtype(r.Dtype)
	return Array{Rows: r.Rows, Cols: r.Cols, Dtype: t, ColumnMajor: r.ColumnMajor}, err
}

// IsRawOfSize reports whether o.Raw describes a file of exactly this size.
func (o Options) IsRawOfSize(size int64) bool {
	a, err := NewRawArray(o.Raw)
	return err == nil && a.ByteCount() == float64(size)
}
