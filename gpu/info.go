package gpu

import "errors"

// ErrNoDevice matches the error of Open and Devices on a machine that has no
// NVIDIA GPU, or no driver for one. Any other error means that there is a GPU,
// and says why it cannot be used.
var ErrNoDevice = errors.New("no NVIDIA GPU was found")

// Info describes a GPU.
type Info struct {
	Name string `json:"name"`
	// Memory is the GPU's total memory, in bytes.
	Memory int64 `json:"memory"`
	// Capability is the compute capability: 90 for 9.0.
	Capability      int `json:"capability"`
	Multiprocessors int `json:"multiprocessors"`
}
