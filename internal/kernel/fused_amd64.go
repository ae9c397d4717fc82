package kernel

func init() {
	fusions[AVX512] = [2]any{
		Fusions[float32]{fusedOverAVX512F32, fusedTimesAVX512F32, sweepAVX512F32, pairsAVX512F32, nil},
		Fusions[float64]{fusedOverAVX512F64, fusedTimesAVX512F64, sweepAVX512F64, pairsAVX512F64, nil},
	}
	fusions[AVX2] = [2]any{
		Fusions[float32]{fusedOverAVX2F32, fusedTimesAVX2F32, sweepAVX2F32, pairsAVX2F32, quotientAVX2F32},
		Fusions[float64]{fusedOverAVX2F64, fusedTimesAVX2F64, sweepAVX2F64, pairsAVX2F64, quotientAVX2F64},
	}
}
