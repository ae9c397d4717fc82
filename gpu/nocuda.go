//go:build !cuda

package gpu

import (
	"errors"
	"os"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/spike"
)

// Built reports whether this binary has the GPU engine.
const Built = false

// Device is a GPU. Without the build tag "cuda", none can be opened.
type Device struct{}

// Open returns the reason why this build cannot use a GPU.
func Open() (*Device, error) { return nil, getUnavailableError() }

// OpenFor returns the reason why this build cannot use a GPU.
func OpenFor(cluster.RankInfo) (*Device, error) { return nil, getUnavailableError() }

// WithMemoryLimit returns d.
func (d *Device) WithMemoryLimit(int) *Device { return d }

// MemoryLimit returns 0.
func (*Device) MemoryLimit() int { return 0 }

// Devices returns the reason why this build cannot use a GPU.
func Devices() ([]Info, error) { return nil, getUnavailableError() }

// Info describes the device.
func (*Device) Info() Info { return Info{} }

// NewEngine returns the reason why this build cannot use a GPU.
func (*Device) NewEngine(backend.Problem) (backend.Engine, error) { return nil, getUnavailableError() }

// Partitions returns 1, since this build cannot use a GPU.
func (*Device) Partitions(_, _ int) int { return 1 }

// NewSPIKEBackend returns the reason why this build cannot use a GPU.
func (*Device) NewSPIKEBackend(spike.System, int) (spike.Backend, error) {
	return nil, getUnavailableError()
}

// driverPaths exist where NVIDIA's driver is loaded: on Linux, and under WSL.
var driverPaths = []string{"/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1"}

func getUnavailableError() error {
	for _, path := range driverPaths {
		if _, err := os.Stat(path); err == nil {
			return errors.New("this machine has an NVIDIA GPU, but betanmf was built without CUDA; `make cuda` builds it in")
		}
	}
	return ErrNoDevice
}
