//go:build cuda

package persistent

import (
	"math/rand/v2"
	"testing"
)

// The driver rejects a cooperative launch with more blocks than can be resident.
func TestAssignedBlocksDoNotExceedResidentBlocks(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		blocks := 1 + rng.IntN(1100)
		requests := make([]*request, 1+rng.IntN(blocks)>>rng.IntN(10))
		for i := range requests {
			requests[i] = &request{passes: rng.IntN(2) * rng.IntN(500), pieces: 1 + rng.IntN(1<<rng.IntN(18))}
		}
		used := 0
		for i, size := range assignBlocks(requests, blocks) {
			if used += size; size < 1 || (size-1)*blockThreads >= requests[i].pieces || used > blocks {
				t.Fatalf("%d pieces get %d blocks, which makes %d of %d", requests[i].pieces, size, used, blocks)
			}
		}
	}
}
