package outputdir

import (
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"betanmf/matrix"
)

var errHashMismatch = errors.New("its hash differs from the state_hash in run.json")

func hashBytes(data []byte) string { return fmt.Sprintf("xxh128:%x", xxh3.Hash128(data).Bytes()) }

// hashEntries hashes the entries of x, independently of its file format, line endings and labels. Every supported system is
// little-endian.
func hashEntries(x *matrix.Dense) string { return hashBytes(x.Raw()) }

func formatHash(h *xxh3.Hasher) string { return fmt.Sprintf("xxh128:%x", h.Sum128().Bytes()) }
