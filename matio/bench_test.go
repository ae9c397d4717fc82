package matio

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"betanmf/internal/intmath"
	"betanmf/matrix"
)

func benchmarkRead(b *testing.B, file []byte, o Options) {
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		if _, err := Read(b.Context(), bytes.NewReader(file), o); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReadCSV(b *testing.B) {
	for _, form := range []string{"%.0f", "%.6f", "%.17g", "%.18e"} {
		b.Run(form[1:], func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			var rows []byte
			for i := range 500 * 500 {
				rows = append(fmt.Appendf(rows, form, 20*random.Float64()), ",\n"[intmath.Bit(i%500 == 499)])
			}
			benchmarkRead(b, bytes.Repeat(rows, 90e6/len(rows)), Options{})
		})
	}
}

func BenchmarkReadNPY(b *testing.B) {
	file := encodeMatrix(b, randomMatrix(8192, 4096, matrix.F32), NPY)
	b.Run("rows", func(b *testing.B) { benchmarkRead(b, file, Options{}) })
	b.Run("columns", func(b *testing.B) {
		benchmarkRead(b, bytes.Replace(file, []byte("False"), []byte("True "), 1), Options{})
	})
}

func BenchmarkWrite(b *testing.B) {
	for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
		b.Run(p.String(), func(b *testing.B) {
			x := randomMatrix(32768, 32, p)
			b.SetBytes(int64(len(encodeMatrix(b, x, CSV))))
			for b.Loop() {
				if err := Write(io.Discard, x, CSV, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
