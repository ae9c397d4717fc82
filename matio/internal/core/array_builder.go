package core

import (
	"fmt"
	"sync"
	"unsafe"

	"betanmf/internal/sliceutil"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// ArrayPart is a range of an array's entries, in file order and native byte order.
type ArrayPart struct {
	Start        int
	Data         []byte
	Dtype        Dtype
	decoded      []float64
	completeRead func() (int, error) // see reserveRead
}

func (p *ArrayPart) count() int { return len(p.Data) / p.Dtype.Size }

// decodePart returns the entries of p as T, in memory that p owns.
func decodePart[T matrix.Float](p *ArrayPart) []T {
	if t := p.Dtype; t.Code[0] == 'f' && t.Size == int(unsafe.Sizeof(T(0))) {
		return unsafeslice.As[T](p.Data)
	}
	p.decoded = sliceutil.Resize(p.decoded, p.count())
	values := unsafeslice.As[T](p.decoded)[:p.count()]
	Decode(values, p.Data, p.Dtype)
	return values
}

// arrayBuilder assembles a matrix from the parts of an array, which arrive concurrently and in any order. It buffers
// them in a MatrixBuilder while the array may still be mostly zero, and afterwards stores them directly in a dense
// matrix.
type arrayBuilder struct {
	Array
	builder MatrixBuilder

	mu        sync.RWMutex  // held for writing while x is set or replaced
	x         *matrix.Dense // nil while the parts are buffered
	isWidened bool          // x was converted from F32 to F64
}

func (a Array) NewBuilder(o Options) (g *arrayBuilder, err error) {
	g = &arrayBuilder{Array: a, builder: MatrixBuilder{Options: o, InputSize: int64(min(a.ByteCount(), 1<<62))}}
	if a.ByteCount() >= 1<<60 || o.spool == nil && (!o.Sparse || a.looksDense()) {
		g.x, err = allocate(a.Rows, a.Cols, o.Precision)
	}
	return g, err
}

// Add adds a part, and may overwrite its entries. It is safe for concurrent use.
func (g *arrayBuilder) Add(p *ArrayPart) (err error) {
	g.mu.RLock()
	isDense := g.x != nil
	g.mu.RUnlock()
	if isDense {
		return g.store(p)
	}
	var b entryBlock
	if g.builder.Precision == matrix.F32 && p.Dtype.Code != "f8" {
		b = NewEntryBlock(&g.builder, p.Start, decodePart[float32](p))
	} else {
		b = NewEntryBlock(&g.builder, p.Start, decodePart[float64](p))
	}
	if err := g.builder.Add(b, p.count()*g.Dtype.Size); err != nil || g.builder.spool != nil {
		return err
	}
	// The buffered parts are kept until Finish, so switch only while they are small relative to the matrix.
	total := g.Rows * g.Cols
	if nonzeros, held := g.builder.getUsage(); !IsMostlyZero(nonzeros, total) && held <= BuilderGrowthStep+total*g.builder.Precision.Bytes()/4 {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.x == nil {
			g.x, err = allocate(g.Rows, g.Cols, g.builder.Precision)
		}
	}
	return err
}

func (g *arrayBuilder) Finish() (matrix.Matrix, error) {
	if g.x == nil {
		return g.builder.Build(g.Rows, g.Cols, g.ColumnMajor)
	}
	err := ForEachRange(g.builder.Threads, len(g.builder.blocks), 1, func(i, _ int) error {
		b := &g.builder.blocks[i]
		p := &ArrayPart{Start: b.sortKey, Data: unsafeslice.As[byte](b.F32), Dtype: HostDtype("f4")}
		if b.offsets != nil || b.F64 != nil {
			values := b.F64
			if b.offsets != nil {
				values = make([]float64, b.entryCount)
				unpackNonzeros(values, b)
			}
			p.Data, p.Dtype = unsafeslice.As[byte](values), HostDtype("f8")
		}
		*b = entryBlock{}
		return g.store(p)
	})
	return g.x, err
}

func (g *arrayBuilder) store(p *ArrayPart) error {
	isFloat32 := g.builder.Precision == matrix.F32
	if isFloat32 && p.Dtype.exceedsFloat32Range(p.Data) {
		if err := g.widen(); err != nil {
			return err
		}
		isFloat32 = false
	}

	g.mu.RLock()
	defer g.mu.RUnlock()
	switch {
	case g.x.Precision() == matrix.F32:
		storePart(matrix.Values[float32](g.x), g.Array, p)
		return nil
	case isFloat32:
		// Round to float32, so that the result does not depend on whether this part arrived before the widening.
		values := decodePart[float64](p)
		for i, v := range values {
			values[i] = float64(float32(v))
		}
		p = &ArrayPart{Start: p.Start, Data: unsafeslice.As[byte](values), Dtype: HostDtype("f8")}
	}
	storePart(matrix.Values[float64](g.x), g.Array, p)
	return nil
}

func (g *arrayBuilder) widen() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isWidened {
		return nil
	}
	wide, err := allocate(g.Rows, g.Cols, matrix.F64)
	if err != nil {
		return fmt.Errorf("an entry is outside float32's range, so %w", err)
	}
	values := matrix.Values[float64](wide)
	for i, v := range matrix.Values[float32](g.x) {
		if v != 0 {
			values[i] = float64(v)
		}
	}
	g.x, g.isWidened = wide, true
	return nil
}

// storePart converts a part and stores it in x, the row-major entries of a.
func storePart[T matrix.Float](x []T, a Array, p *ArrayPart) {
	if !a.ColumnMajor {
		Decode(x[p.Start:], p.Data, p.Dtype)
		return
	}
	values := decodePart[T](p)
	for from := p.Start; len(values) > 0; {
		// Copy the rest of a partial column, or else as many whole columns as there are.
		i, j := from%a.Rows, from/a.Rows
		height, width := min(a.Rows-i, len(values)), 1
		if i == 0 {
			width = len(values) / height
		}
		Transpose(x[i*a.Cols+j:], a.Cols, values, height, width)
		from, values = from+height*width, values[height*width:]
	}
}
