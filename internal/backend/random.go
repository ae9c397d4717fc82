package backend

// The streams of a random initialization.
const (
	StreamW uint64 = iota
	StreamH
)

// Random returns entry i of a seeded stream, uniform on (0, scale]. It is the
// SplitMix64 sequence read at position i, so any device can compute any entry,
// and it is rounded to float32, so both precisions get the same start.
// kernels/random.cuh is its CUDA counterpart.
func Random(seed, stream uint64, i int, scale float64) float64 {
	const golden = 0x9e3779b97f4a7c15
	key := mix(mix(seed+golden) + (stream+1)*golden)
	bits := mix(key+(uint64(i)+1)*golden) >> 40
	return float64(float32(float64(bits+1) * 0x1p-24 * scale))
}

// RandomFactors returns the factors that Run.Randomize sets.
func RandomFactors(m, n, k int, seed uint64, scale float64) Factors {
	return Factors{W: randomEntries(seed, StreamW, 0, m*k, scale), H: randomEntries(seed, StreamH, 0, n*k, scale)}
}

func randomEntries(seed, stream uint64, first, end int, scale float64) []float64 {
	values := make([]float64, end-first)
	for i := range values {
		values[i] = Random(seed, stream, first+i, scale)
	}
	return values
}

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
