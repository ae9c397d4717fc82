// Package validate checks and preprocesses X, and aligns the other matrices of a fit with it.
// Nothing here depends on the rank, the solver or the device.
package validate

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/align"
	"betanmf/internal/backend"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/matrix"
	"betanmf/prepare"
)

// Zeros is a policy for the zeros of X.
type Zeros string

// The policies, which package nmf documents.
const (
	ZerosKeep    Zeros = "keep"
	ZerosFloor   Zeros = "floor"
	ZerosMissing Zeros = "missing"
)

// Options has the fields of nmf.Options that concern the data.
type Options struct {
	Prepare prepare.Recipe
	// SampleSide is the factor that has a row for each sample.
	SampleSide backend.Side
	// Fixed is nil, or the fixed part of the factor FixedSide.
	Fixed      mat.Matrix
	FixedSide  backend.Side
	Smoothings [2]Smoothing
	Align      align.Mode

	Weights                mat.Matrix
	Zeros                  Zeros
	ClipNegatives, InPlace bool
	Threads                int
}

// Input is an X that can be fitted.
type Input struct {
	Options
	X       matrix.Matrix // NaN where it is missing
	Summary matrix.Summary
	Owned   bool             // X may be overwritten
	Mapping *prepare.Mapping // from the user's matrix to X, or nil if there is no preprocessing

	EntryWeights  *matrix.Dense // Options.Weights aligned with X, or nil
	WeightSummary matrix.Summary
	ZeroFloor     float64        // what ZerosFloor replaces zeros by
	Neighbours    [2]*Neighbours // nil for a side that is not smoothed
	Notes         []string

	// IsTransform says that X has new samples, so Mapping was learned on another matrix.
	IsTransform bool
	formatIndex func(matrix.Index) string // names an entry of the user's matrix
	rankOne     *rankOneResult
}

// New validates x, and preprocesses it as o requests.
func New(x matrix.Matrix, o Options) (*Input, error) {
	in, err := CheckEntries(x, o)
	if err == nil {
		err = in.fitPreprocessing()
	}
	if err != nil {
		return nil, err
	}
	if in.Summary.Max == 0 {
		return nil, inputerror.Errorf("the matrix has no positive entry; there is nothing to factorize")
	}
	return in, in.Complete(0)
}

// CheckEntries is the stage of New before the preprocessing. It leaves every entry finite and
// nonnegative, or missing.
func CheckEntries(x matrix.Matrix, o Options) (*Input, error) {
	if err := CheckShape(x); err != nil {
		return nil, err
	}
	var labels matrix.Dense
	labels.RowLabels, labels.ColLabels = x.Labels()
	in := &Input{Options: o, X: x, Summary: x.Summarize(o.Threads), Owned: o.InPlace, formatIndex: labels.FormatIndex, rankOne: new(rankOneResult)}
	for _, step := range []func() error{in.convertBlocks, in.LoadWeights, in.checkSigns} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	switch {
	case o.Zeros != ZerosMissing || in.Summary.Zeros.Count == 0:
		return in, nil
	case in.IsSparse():
		return in, in.modify(func() { in.X.(interface{ MarkZerosMissing() }).MarkZerosMissing() })
	}
	return in, in.replaceZeros(math.NaN())
}

// CheckShape rejects a matrix that is empty, or has the wrong number of labels.
func CheckShape(x matrix.Matrix) error {
	m, n := x.Dims()
	if m == 0 || n == 0 {
		return inputerror.Errorf("the matrix is empty (%d×%d); there is nothing to factorize", m, n)
	}
	if rows, cols := x.Labels(); rows != nil && len(rows) != m || cols != nil && len(cols) != n {
		return inputerror.Errorf("the matrix is %d×%d, but has %d row labels and %d column labels", m, n, len(rows), len(cols))
	}
	return nil
}

// convertBlocks gives a matrix in blocks a single precision that holds all of its entries.
func (in *Input) convertBlocks() error {
	x, inBlocks := in.X.(*matrix.Blocks)
	switch s := in.Summary; {
	case !inBlocks:
		return nil
	case in.Weights != nil:
		return inputerror.Errorf("{Weights} needs the matrix in memory, and this one is read in blocks; leave it out, or raise {Memory}")
	case !matrix.InRange32(s.Max) || !matrix.InRange32(s.MinPositive) || !matrix.InRange32(s.Min):
		in.X = x.Copy(matrix.F64)
	case x.Loaded() == nil:
		in.X = x.Copy(x.Precision())
	default: // a process of a group has loaded its own copy
		in.Owned = in.Owned || x.Group() != nil
		return x.Err()
	}
	in.Owned = true
	return in.summarize()
}

// LoadWeights checks and aligns Options.Weights, and marks the entries of weight 0 as missing.
func (in *Input) LoadWeights() (err error) {
	if in.Weights == nil {
		return nil
	}
	if err := in.Densify("a weight for each entry", "leave out {Weights}; {Zeros=missing} fits only the stored entries"); err != nil {
		return err
	}
	if in.EntryWeights, err = in.alignWeights(); err != nil {
		return err
	}
	if in.WeightSummary, err = CheckAuxiliary(weightsName, in.EntryWeights, in.Threads); err != nil || in.WeightSummary.Zeros.Count == 0 {
		return err
	}
	return in.MapEntries(func(i, j int, v float64) float64 {
		if in.EntryWeights.At(i, j) == 0 {
			return math.NaN()
		}
		return v
	})
}

func (in *Input) checkSigns() error {
	switch s := in.Summary; {
	case s.Infinities.Count > 0:
		return newEntryError("the matrix", in.X, s.Infinities, "infinite", "correct what is infinite, or make it missing (NA)")
	case s.Negatives.Count > 0 && !in.ClipNegatives:
		return newEntryError("the matrix", in.X, s.Negatives, "negative", suggestFixForNegatives(s.Min))
	case s.Negatives.Count > 0:
		in.AddNote("%s set to 0.", formatEntryCountWithVerb(s.Negatives.Count, "negative"))
		return in.MapEntries(func(_, _ int, v float64) float64 { return max(v, 0) })
	}
	return nil
}

// fitPreprocessing learns and applies Options.Prepare, without the features that align.ByIntersection excludes.
func (in *Input) fitPreprocessing() error {
	common, err := in.findCommonFeatures()
	if err != nil || common == nil && !in.Prepare.Any() {
		return err
	}
	mapping, err := prepare.LearnWithin(in.X, in.Prepare, in.SampleSide == backend.H, common, in.Threads)
	if err != nil {
		return err
	}
	features := mapping.Plan.Features
	if common != nil {
		in.AddNote("The fixed components lack %d of the %d features, which were left out.", features-len(common), features)
	}
	if in.Prepare.TopVariable > features {
		in.AddNote("{TopVariable} is %d, and the samples, in %s, have only %d features; all were kept.", in.Prepare.TopVariable, index.Axis(in.SampleSide == backend.H), features)
	}
	return in.ApplyPreprocessing(mapping)
}

// ApplyPreprocessing applies mapping to X, and its selection and transposition to the entry weights.
func (in *Input) ApplyPreprocessing(mapping *prepare.Mapping) (err error) {
	if in.Mapping = mapping; !mapping.Changes() {
		return nil
	}
	switch x := in.X.(type) {
	case *matrix.Dense:
		in.X, err = mapping.Apply(x, in.Owned)
	case *matrix.Sparse:
		in.X, err = mapping.ApplySparse(x, in.Owned)
	case *matrix.Blocks:
		if err = in.ensureOwned(); err == nil {
			in.X, err = mapping.ApplyBlocks(in.X.(*matrix.Blocks))
		}
	}
	if err == nil {
		in.Owned, err = true, in.summarize()
	}
	if err != nil {
		return err
	}
	if infinities := in.Summary.Infinities; infinities.Count > 0 {
		return inputerror.Errorf("{Normalize} takes the entry %s out of the range of %s; change the units, or use {Precision=f64}", in.describePosition(infinities), in.X.Precision())
	}
	if in.EntryWeights != nil {
		if in.EntryWeights, err = mapping.Arrange(in.EntryWeights, in.InPlace); err == nil {
			in.WeightSummary = in.EntryWeights.Summarize(in.Threads)
		}
	}
	return err
}

// Complete is the stage of New after the preprocessing. zeroFloor is the value for
// ZerosFloor, or 0 for the smallest positive entry.
func (in *Input) Complete(zeroFloor float64) error {
	if missing := in.Summary.NaNs; missing.Count > 0 {
		m, n := in.X.Dims()
		in.AddNote("%s fitted around (%.3g%%), %s.", formatEntryCountWithVerb(missing.Count, "missing"), 100*float64(missing.Count)/float64(m*n), in.describePosition(missing))
		in.noteUnobservedSamples()
	}
	return cmp.Or(in.applyZeroFloor(zeroFloor), in.findNeighbours())
}

func (in *Input) applyZeroFloor(given float64) error {
	if in.Zeros != ZerosFloor || given == 0 && in.Summary.Max == 0 {
		return nil
	}
	if in.ZeroFloor = cmp.Or(given, in.Summary.MinPositive); in.Summary.Zeros.Count == 0 {
		return nil
	}
	in.AddNote("%s raised to the least positive entry%s, %.6g.", formatEntryCountWithVerb(in.Summary.Zeros.Count, "zero"), map[bool]string{true: " of the fit"}[given > 0], in.ZeroFloor)
	if err := in.Densify(optionname.Expand("{Zeros=floor}, which leaves no zero,"), "use {Zeros=missing}, or a β above 0"); err != nil {
		return err
	}
	if !matrix.InRange32(in.ZeroFloor) && in.X.Precision() == matrix.F32 {
		in.X, in.Owned = matrix.Copy(in.X, matrix.F64), true
	}
	return in.replaceZeros(in.ZeroFloor)
}

// CheckZeros rejects an X with zeros if the divergence at beta is undefined there.
func (in *Input) CheckZeros(beta float64) error {
	if zeros := in.Summary.Zeros; zeros.Count > 0 && beta <= 0 {
		return inputerror.Errorf("the matrix has %s, %s; β = %g is undefined at 0: {Zeros=floor} raises zeros to the least positive entry, and {Zeros=missing} fits around them",
			formatEntryCount(zeros.Count, "zero"), in.describePosition(zeros), beta)
	}
	return nil
}

// GetPlan returns what the preprocessing learned, or nil.
func (in *Input) GetPlan() *prepare.Plan {
	if in.Mapping == nil {
		return nil
	}
	return in.Mapping.Plan
}

// ObservedCount returns the number of entries that are not missing.
func (in *Input) ObservedCount() int {
	m, n := in.X.Dims()
	return m*n - in.Summary.NaNs.Count
}

// Mean returns the mean of the entries that are not missing.
func (in *Input) Mean() float64 { return in.Summary.Sum / float64(in.ObservedCount()) }

// IsMasked reports whether X has missing entries or entry weights.
func (in *Input) IsMasked() bool { return in.Summary.NaNs.Count > 0 || in.EntryWeights != nil }

// AddNote appends a sentence for the user. format may have placeholders for options.
func (in *Input) AddNote(format string, args ...any) {
	// Clipping keeps the notes of a copy of in separate.
	in.Notes = append(in.Notes[:len(in.Notes):len(in.Notes)], optionname.Sprintf(format, args...))
}
