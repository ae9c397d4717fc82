//go:build cuda

package gpu

import (
	"errors"
	"os"
	"testing"

	"betanmf/gpu/internal/engine"
	"betanmf/internal/backend"
	"betanmf/internal/backend/conformance"
)

func requireDevice(t testing.TB) *Device {
	t.Helper()
	d, err := Open()
	if errors.Is(err, ErrNoDevice) && os.Getenv("BETANMF_REQUIRE_GPU") == "" {
		t.Skip("this machine has no GPU")
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestConformance(t *testing.T) { conformance.Run(t, newConfig(requireDevice(t)).NewEngine) }

// newConfig returns engines without the persistent kernel.
func newConfig(d *Device) engine.Config { return engine.NewConfig(d.handle) }

// newLargeConfig plans for small matrices as for large ones: with the Gram matrix, in
// strips, and with many stages in a block.
func newLargeConfig(t *testing.T) engine.Config {
	c := newConfig(requireDevice(t))
	c.SmallWork, c.StripBytes, c.MaxWaves, c.TraversalWaves = 0, 1, 0, 0
	return c
}

func TestConformanceOfLargePlans(t *testing.T) {
	c := newLargeConfig(t)
	conformance.Run(t, c.NewEngine)
}

func TestConformanceOfPackedMatrix(t *testing.T) {
	c := newLargeConfig(t)
	conformance.Run(t, func(p backend.Problem) (backend.Engine, error) { return c.NewEngine(conformance.WithBounds(p)) })
}

func TestSparseConformance(t *testing.T) {
	conformance.RunSparse(t, newConfig(requireDevice(t)).NewEngine)
}

func TestSparseConformanceOfLargePlans(t *testing.T) {
	c := newLargeConfig(t)
	conformance.RunSparse(t, c.NewEngine)
}

func TestConformanceOfDensifiedMatrix(t *testing.T) {
	d := requireDevice(t)
	conformance.RunSparse(t, func(p backend.Problem) (backend.Engine, error) {
		p.DensifyOnDevice = true
		return newConfig(d).NewEngine(p)
	})
}
