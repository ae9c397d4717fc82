package iterate

import "testing"

func TestConvergenceMonitor(t *testing.T) {
	for _, c := range []struct {
		name   string
		losses []float64
		want   int // the first check that is converged, or 0 for none
	}{
		{"an increase is not convergence", []float64{51.5, 4.6, 2.54, 2.62}, 0},
		{"nor is a small increase after a slow decrease", []float64{9, 5, 4.999, 4.9991}, 0},
		{"a decrease that slows under the tolerance", []float64{9, 5, 4.999, 4.9989}, 3},
		{"a huge first loss changes nothing", []float64{9e30, 5, 4, 3, 2}, 0},
		{"a plateau that is being left", []float64{9, 5, 4.9999, 4.9997, 4.9993, 4.9, 3}, 0},
		{"a constant loss", []float64{9, 5, 5, 5}, 3},
		{"an exact fit", []float64{9, 1e-13}, 1},
	} {
		monitor, got := convergenceMonitor{tol: 1e-5, powerSum: 100, epsilon: 0x1p-23}, 0
		for check, loss := range c.losses {
			if monitor.observe(10*check, loss); monitor.converged && got == 0 {
				got = check
			}
		}
		if got != c.want {
			t.Errorf("%s: converged at check %d, want %d", c.name, got, c.want)
		}
	}
}
