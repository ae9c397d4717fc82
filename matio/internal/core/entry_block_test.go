package core

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestNonzerosAreMarkedByTheirBits(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	values := make([]float32, 1003)
	for i := range values {
		values[i] = math.Float32frombits([]uint32{0, 1 << 31, 1, 0x7fc00000, 0xffffffff, random.Uint32()}[random.IntN(6)])
	}
	marks, _ := markNonzeros(values)
	for i, v := range values {
		if marks[i/32]>>(i%32)&1 == 1 != (v != 0) {
			t.Fatalf("entry %d, %g, has the wrong mark", i, v)
		}
	}
}
