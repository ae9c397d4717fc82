//go:build cuda

package gpu

import (
	"errors"
	"fmt"
	"sync"

	"gorgonia.org/cu"

	"betanmf/cluster"
	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/driver"
	"betanmf/gpu/internal/engine"
	"betanmf/gpu/internal/persistent"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
)

// Built reports whether this binary has the GPU engine.
const Built = true

// minCapability is the oldest compute capability that the kernels are compiled for.
const minCapability = 75

// Device is a handle to an open GPU. Each handle has its own memory limit.
type Device struct {
	handle *cuda.Device
	info   Info
}

// Devices lists the GPUs that the driver reports. Open opens the first.
func Devices() ([]Info, error) {
	if err := driver.Load(); errors.Is(err, cu.NoDevice) {
		return nil, ErrNoDevice
	} else if err != nil {
		return nil, fmt.Errorf("the NVIDIA driver did not start: %w", err)
	}
	count, err := cu.NumDevices()
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, ErrNoDevice
	}
	infos := make([]Info, count)
	for i := range infos {
		device := cu.Device(i)
		name, errName := device.Name()
		bytes, errBytes := device.TotalMem()
		a, errAttributes := device.Attributes(cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor, cu.MultiprocessorCount)
		if err := errors.Join(errName, errBytes, errAttributes); err != nil {
			return nil, fmt.Errorf("describing GPU %d: %w", i, err)
		}
		infos[i] = Info{Name: name, Memory: bytes, Capability: 10*a[0] + a[1], Multiprocessors: a[2]}
	}
	return infos, nil
}

// Open returns the first GPU, which CUDA_VISIBLE_DEVICES can select. The first
// call initializes it, and it stays open for the life of the process.
func Open() (*Device, error) { return OpenFor(cluster.GetRankInfo(nil)) }

// openers maps each local rank and size to a function that opens its device once.
var openers sync.Map

// OpenFor is Open for one of several processes on a machine. The GPUs are assigned round-robin,
// and processes that share a GPU may each allocate an equal part of its memory.
func OpenFor(p cluster.RankInfo) (*Device, error) {
	opener, _ := openers.LoadOrStore([2]int{p.LocalRank, p.LocalSize}, sync.OnceValues(func() (*Device, error) { return openDevice(p) }))
	return opener.(func() (*Device, error))()
}

func openDevice(p cluster.RankInfo) (*Device, error) {
	infos, err := Devices()
	if err != nil {
		return nil, err
	}
	index := p.LocalRank % len(infos)
	info, limit := infos[index], int(infos[index].Memory)
	if processCount := intmath.CeilDiv(p.LocalSize-index, len(infos)); processCount > 1 {
		const contextBytes = 768 << 20 // about what the driver uses for each process
		limit = max(limit/processCount-contextBytes, 0)
	}
	if c := info.Capability; c < minCapability {
		return nil, fmt.Errorf("the %s has compute capability %d.%d, and betanmf needs 7.5 or later", info.Name, c/10, c%10)
	}
	if v := cu.Version(); v < 12000 {
		return nil, fmt.Errorf("the NVIDIA driver is for CUDA %d.%d, and betanmf needs 12.0 (driver 525) or later", v/1000, v%1000/10)
	}
	handle, err := cuda.Open(cu.Device(index), int(info.Memory), limit)
	if err != nil {
		return nil, fmt.Errorf("starting the %s: %w", info.Name, err)
	}
	return &Device{handle, info}, nil
}

// Info describes the device.
func (d *Device) Info() Info { return d.info }

// WithMemoryLimit returns a handle to the same GPU that allocates at most the given bytes. The limit
// counts only what is allocated through that handle, and excludes the driver's own memory.
func (d *Device) WithMemoryLimit(bytes int) *Device {
	return &Device{d.handle.WithMemoryLimit(bytes), d.info}
}

// MemoryLimit returns the maximum bytes that may be allocated through d.
func (d *Device) MemoryLimit() int { return d.handle.MemoryLimit() }

// NewEngine copies the problem to the device, or as much of it as fits. It is for package nmf.
func (d *Device) NewEngine(p backend.Problem) (backend.Engine, error) {
	return persistent.NewEngine(engine.NewConfig(d.handle), p)
}
