//go:build !mpi

package cluster

// Built reports whether this binary has MPI.
const Built = false

// Job is the processes that one mpirun or srun started. Without the build tag "mpi", there is none.
type Job struct{ Group }

// Join returns nil.
func Join() (*Job, error) { return nil, nil }

// Leave does nothing.
func (*Job) Leave() error { return nil }

// Abort does nothing.
func (*Job) Abort(int) {}
