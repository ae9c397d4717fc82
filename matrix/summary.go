package matrix

import (
	"math"
	"slices"

	"betanmf/internal/parallel"
	"betanmf/internal/scan"
)

// Index is the position of an entry.
type Index struct{ Row, Col int }

// EntryCount counts the entries of one class. First is the first of them in row-major order.
type EntryCount struct {
	Count int
	First Index
}

// Summary describes the entries of a matrix.
type Summary struct {
	Zeros, Negatives, NaNs, Infinities EntryCount

	// Min is the minimum finite entry, or +Inf if there is none.
	Min float64
	// MinPositive, Max, Sum and SumSquares cover the finite positive entries.
	// Where there is none, MinPositive is +Inf and the others are 0.
	MinPositive, Max, Sum, SumSquares float64
	// Fractional is true if a finite positive entry is not an integer.
	Fractional bool
}

// taskEntries is the number of entries in a task. It is fixed, so that the sums do not depend on the number of threads.
const taskEntries = 1 << 17

// Summarize reads d once, on up to threads threads (0 means every core).
func (d *Dense) Summarize(threads int) Summary {
	size := d.rows * d.cols
	parts := make([]Summary, (size+taskEntries-1)/taskEntries)
	parallel.For(threads, len(parts), func(i int) {
		from, to := i*taskEntries, min((i+1)*taskEntries, size)
		if d.f64 != nil {
			parts[i] = summarize(d.f64[from:to], from, d.cols)
		} else {
			parts[i] = summarize(d.f32[from:to], from, d.cols)
		}
	})
	s := newEmptySummary()
	for _, p := range parts {
		s = s.merge(p)
	}
	return s
}

func newEmptySummary() Summary { return Summary{Min: math.Inf(1), MinPositive: math.Inf(1)} }

func (s *Summary) getCounts() [4]*EntryCount {
	return [4]*EntryCount{&s.Zeros, &s.Negatives, &s.NaNs, &s.Infinities}
}

// merge returns the summary of the entries of both.
func (s Summary) merge(p Summary) Summary {
	for i, t := range s.getCounts() {
		t.merge(*p.getCounts()[i])
	}
	s.Min, s.MinPositive, s.Max = min(s.Min, p.Min), min(s.MinPositive, p.MinPositive), max(s.Max, p.Max)
	s.Fractional = s.Fractional || p.Fractional
	s.Sum += p.Sum
	s.SumSquares += p.SumSquares
	return s
}

// summarize describes values, which start offset entries into a matrix.
func summarize[T Float](values []T, offset, cols int) Summary {
	t := scan.Of(values)
	if t.MinNonzero < 0 || math.IsInf(t.Max, 1) || math.IsNaN(t.Sum) {
		return summarizeSpecialValues(values, offset, cols)
	}
	s := Summary{MinPositive: t.MinNonzero, Max: t.Max, Sum: t.Sum, SumSquares: t.SumSquares, Fractional: t.MaxFraction > 0}
	s.Min = s.MinPositive
	if t.ZeroCount > 0 {
		first := offset + slices.Index(values, 0)
		s.Min, s.Zeros = 0, EntryCount{int(t.ZeroCount), Index{first / cols, first % cols}}
	}
	return s
}

// summarizeSpecialValues counts the negative and non-finite entries, and summarizes the rest with those replaced by
// zeros.
func summarizeSpecialValues[T Float](values []T, offset, cols int) Summary {
	var special Summary
	minFinite := math.Inf(1)
	clean := make([]T, len(values))
	for i, v := range values {
		if t := special.findCount(float64(v)); t != nil {
			t.add(offset+i, cols)
		} else {
			clean[i] = v
		}
		if Finite(float64(v)) {
			minFinite = min(minFinite, float64(v))
		}
	}
	s := summarize(clean, offset, cols)
	s.Min, s.Zeros, s.Negatives, s.NaNs, s.Infinities = minFinite, special.Zeros, special.Negatives, special.NaNs, special.Infinities
	return s
}

// findCount returns the count for the class of v, or nil if v is finite and positive.
func (s *Summary) findCount(v float64) *EntryCount {
	switch {
	case math.IsNaN(v):
		return &s.NaNs
	case math.IsInf(v, 0):
		return &s.Infinities
	case v < 0:
		return &s.Negatives
	case v == 0:
		return &s.Zeros
	}
	return nil
}

func (t *EntryCount) add(position, cols int) {
	if t.Count == 0 {
		t.First = Index{position / cols, position % cols}
	}
	t.Count++
}

func (t *EntryCount) merge(other EntryCount) {
	a, b := other.First, t.First
	if t.Count == 0 || other.Count > 0 && (a.Row < b.Row || a.Row == b.Row && a.Col < b.Col) {
		t.First = a
	}
	t.Count += other.Count
}
