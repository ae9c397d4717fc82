package device

import "testing"

func TestAutoChoosesTheGPUOnlyForLongIterations(t *testing.T) {
	for _, c := range []struct {
		iterations int
		cpuSeconds float64 // of one iteration
		device     Kind
		choosesGPU bool
	}{
		{1e9, 2e-6, Auto, false}, {1e9, 1e-4, Auto, true}, {10, 1e-2, Auto, false}, {100, 1e-2, Auto, true},
		{1, 2e-6, GPU, true}, {100, 1, CPU, false},
	} {
		if got := ChoosesGPU(c.device, c.cpuSeconds*float64(c.iterations), EstimateIterations(c.iterations, 0, false)); got != c.choosesGPU {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
