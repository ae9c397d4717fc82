package datasets

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"betanmf/internal/atomicfile"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/matio"
	"betanmf/matrix"
)

// Params are the parameters of a generator. It uses only those that Dataset.Takes lists, and zero selects the
// default.
type Params struct {
	Rows, Cols, Rank int
	// Level and Mean are as in Planted.
	Level, Mean float64
	// Total is the approximate sum of the counts.
	Total int
	// Bandwidth is the number of diagonals on each side of the main one, which is
	// Dominance times the absolute sum of the rest of its row.
	Bandwidth int
	Dominance float64
	Seed      uint64
}

// generator returns either a matrix or the contents of a WAV file.
type generator func(p Params, precision matrix.Precision) (x matrix.Matrix, wav []byte, err error)

func listGenerators() []Dataset {
	return []Dataset{{
		Name: "swimmer", Description: "images of a stick figure, 32×32 pixels each (after Donoho and Stodden, 2003)", Rows: 256, Cols: swimmerSide * swimmerSide,
		generate: func(_ Params, p matrix.Precision) (matrix.Matrix, []byte, error) { return generateSwimmer(p), nil, nil },
	}, newPlantedGenerator(Gaussian), newPlantedGenerator(Poisson), newPlantedGenerator(Gamma), {
		Name: "skewed-counts", Description: "sparse counts, with log-normal rows and columns by Zipf's law", Rows: 2000, Cols: 5000,
		Takes: []string{"rows", "cols", "total", "seed"},
		generate: func(p Params, precision matrix.Precision) (matrix.Matrix, []byte, error) {
			total := cmp.Or(p.Total, 200*p.Rows)
			if err := checkMemory(16*(float64(total)+float64(p.Rows)+2*float64(p.Cols)), p); err != nil {
				return nil, nil, err
			}
			x, err := SkewedCounts(p.Rows, p.Cols, total, p.Seed)
			return toPrecision(x, precision), nil, err
		},
	}, {
		Name: "synthetic-piano", Description: "spectrogram of four synthesized piano notes, together and then in pairs", Rows: 513, Cols: 604,
		SamplesInColumns: true, Takes: []string{"seed"},
		generate: func(p Params, _ matrix.Precision) (matrix.Matrix, []byte, error) {
			return nil, Piano(PianoScore(), p.Seed), nil
		},
	}, {
		Name: "band", Description: "a banded linear system (after Li, Serban and Negrut, 2017)", Rows: 2000, Cols: 2000,
		Takes: []string{"rows", "bandwidth", "dominance", "seed"},
		generate: func(p Params, precision matrix.Precision) (matrix.Matrix, []byte, error) {
			k := cmp.Or(p.Bandwidth, 20)
			if err := checkMemory(32*float64(p.Rows)*(2*float64(k)+1), p); err != nil {
				return nil, nil, err
			}
			a, err := Band(p.Rows, k, cmp.Or(p.Dominance, 1), p.Seed)
			if err != nil {
				return nil, nil, err
			}
			x, err := matrix.NewSparse(a.Compressed(), 0)
			return toPrecision(x, precision), nil, err
		},
	}}
}

// newPlantedGenerator returns the data set of planted factors under one kind of noise.
func newPlantedGenerator(noise Noise) Dataset {
	parameters := []string{"rows", "cols", "rank", "mean", "seed"}
	if noise != Poisson {
		parameters = append(parameters, "level")
	}
	return Dataset{
		Name: "planted-" + string(noise), Description: "five planted components under " + string(noise) + " noise", Rows: 300, Cols: 100, Takes: parameters,
		generate: func(p Params, precision matrix.Precision) (matrix.Matrix, []byte, error) {
			m, n, k := float64(p.Rows), float64(p.Cols), cmp.Or(p.Rank, 5)
			if err := checkMemory(m*n*float64(precision.Bytes())+16*(m+n)*float64(k), p); err != nil {
				return nil, nil, err
			}
			x, _, _, err := Planted{Rows: p.Rows, Cols: p.Cols, Rank: k, Noise: noise, Level: p.Level, Mean: p.Mean, Seed: p.Seed}.Generate(precision)
			return x, nil, err
		},
	}
}

func toPrecision(x *matrix.Sparse, p matrix.Precision) *matrix.Sparse {
	if x == nil || x.Precision() == p {
		return x
	}
	return x.Copy(p)
}

func checkMemory(bytes float64, p Params) error {
	return memory.Check(bytes, fmt.Sprintf("generating a matrix of %d rows", p.Rows), "request a smaller matrix")
}

func (d Dataset) runGenerator(p Params, precision matrix.Precision) (matrix.Matrix, []byte, error) {
	if !d.Generated() {
		return nil, nil, inputerror.Errorf("%s is public data, not a generator; betanmf datasets fetch %[1]s gives its files", d.Name)
	}
	p.Rows, p.Cols = cmp.Or(p.Rows, d.Rows), cmp.Or(p.Cols, d.Cols)
	return d.generate(p, precision)
}

// Generate returns a generator's matrix. It uses the same options as Store.Load.
func (d Dataset) Generate(ctx context.Context, p Params, o matio.Options) (*matio.Input, error) {
	x, wav, err := d.runGenerator(p, o.Precision)
	if err != nil {
		return nil, err
	}
	return toInput(ctx, x, wav, o)
}

func toInput(ctx context.Context, x matrix.Matrix, wav []byte, o matio.Options) (*matio.Input, error) {
	switch x := x.(type) {
	case *matrix.Dense:
		return &matio.Input{Matrix: x}, nil
	case *matrix.Sparse:
		if o.Sparse {
			return &matio.Input{Sparse: x}, nil
		}
		m, n := x.Dims()
		if err := memory.Check(float64(m)*float64(n)*float64(o.Precision.Bytes()), fmt.Sprintf("a dense %d×%d matrix", m, n), "keep it sparse"); err != nil {
			return nil, err
		}
		return &matio.Input{Matrix: x.Dense(o.Threads)}, nil
	}
	return matio.Read(ctx, bytes.NewReader(wav), o)
}

// WriteFile writes a generator's matrix in the format of the path's extension: .csv, .tsv, .npy or .mtx, or .wav
// for the audio of a spectrogram. It atomically replaces any existing file.
func (d Dataset) WriteFile(ctx context.Context, path string, p Params, o matio.Options) error {
	format := matio.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
	if format.Check() != nil && format != "mtx" && format != "wav" {
		return inputerror.Errorf("%s has no known extension; end it in .csv, .tsv, .npy, .mtx or, for audio, .wav", path)
	}
	x, wav, err := d.runGenerator(p, o.Precision)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if format == "wav" {
			if wav == nil {
				return inputerror.Errorf("%s is not audio; end the file name in .csv, .tsv, .npy or .mtx", d.Name)
			}
			_, err := w.Write(wav)
			return err
		}
		o.Sparse = format == "mtx"
		in, err := toInput(ctx, x, wav, o)
		switch {
		case err != nil:
		case !o.Sparse:
			err = matio.Write(w, in.Matrix, format, o.Threads)
		case in.Sparse != nil:
			err = writeMatrixMarket(w, in.Sparse)
		default:
			err = writeMatrixMarket(w, in.Matrix.Sparse(false, o.Threads))
		}
		return cmp.Or(err, ctx.Err())
	})
}

// writeMatrixMarket writes the coordinate format, with enough digits to read back exactly.
func writeMatrixMarket(w io.Writer, x *matrix.Sparse) error {
	out := bufio.NewWriterSize(w, 1<<20) // Flush returns its first error
	m, n := x.Dims()
	_, _ = fmt.Fprintf(out, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", m, n, x.Stored())
	x.Each(func(i, j int, v float64) {
		line := append(strconv.AppendInt(out.AvailableBuffer(), int64(i+1), 10), ' ')
		line = append(strconv.AppendInt(line, int64(j+1), 10), ' ')
		_, _ = out.Write(append(strconv.AppendFloat(line, v, 'g', -1, 8*x.Precision().Bytes()), '\n'))
	})
	return out.Flush()
}
