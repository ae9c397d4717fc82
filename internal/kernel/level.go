package kernel

import (
	"os"
	"strings"

	"betanmf/internal/inputerror"
)

// Level is an instruction set. A processor that has one has those before it.
type Level int

// The instruction sets.
const (
	Portable Level = iota
	AVX2
	AVX512
)

func (l Level) String() string { return [...]string{"portable", "AVX2", "AVX-512"}[l] }

// LevelVariable names the environment variable that caps the instruction set.
const LevelVariable = "BETANMF_CPU"

var limits = map[string]Level{"": AVX512, "avx512": AVX512, "avx2": AVX2, "portable": Portable}

// Chosen returns the best instruction set that the processor has and the
// environment allows. It is the best of all if there is an error.
func Chosen() (Level, error) {
	value := os.Getenv(LevelVariable)
	limit, ok := limits[strings.ToLower(value)]
	if !ok {
		return Best(), inputerror.Errorf("%s is %q; set it to avx512, avx2 or portable, or unset it", LevelVariable, value)
	}
	return min(limit, Best()), nil
}
