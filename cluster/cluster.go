// Package cluster connects the processes that work on one factorization. With the build tag "mpi", Join returns
// the processes that mpirun or srun started.
//
// In this package, a rank is the index of a process. Rank 0 is the leader: it calls nmf.Fit, or a function of
// package selection, and gets the result. The other processes call that package's Assist.
package cluster

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"

	"betanmf/internal/inputerror"
)

// Leader is the rank of the coordinating process. Any makes Receive accept a message from any process.
const Leader, Any = 0, -1

// Group is one process's connection to a set of processes. One goroutine may send while another receives.
type Group interface {
	// RankInfo returns this process's rank and the size of the group.
	RankInfo() RankInfo
	// Sum32 and Sum64 replace each value with its sum over all processes (all-reduce). Every process must call them.
	Sum32([]float32) error
	Sum64([]float64) error
	// Send sends data to a process. It may block until that process receives it.
	Send(to int, data []byte) error
	// Receive returns the next message from a rank, or from Any, and its sender.
	Receive(from int) (data []byte, sender int, err error)
}

// RankInfo is a process's rank and the number of processes, in the whole group and on the process's machine.
type RankInfo struct{ Rank, Size, LocalRank, LocalSize int }

// GetRankInfo returns g.RankInfo(), or the RankInfo of a single process if g is nil.
func GetRankInfo(g Group) RankInfo {
	if g == nil {
		return RankInfo{Size: 1, LocalSize: 1}
	}
	return g.RankInfo()
}

// Sum is Sum32 or Sum64. A nil group leaves the values as they are.
func Sum[T float32 | float64](g Group, values []T) error {
	if g == nil {
		return nil
	}
	if single, ok := any(values).([]float32); ok {
		return g.Sum32(single)
	}
	return g.Sum64(any(values).([]float64))
}

// envelope lets gob encode any value, including nil.
type envelope[T any] struct{ Value T }

// Send encodes v with encoding/gob, and sends it to the given ranks.
func Send[T any](g Group, v T, to ...int) error {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(envelope[T]{v})
	for i := 0; i < len(to) && err == nil; i++ {
		err = g.Send(to[i], data.Bytes())
	}
	return err
}

// Receive decodes a value that Send sent, and returns it with the sender's rank.
func Receive[T any](g Group, from int) (v T, sender int, err error) {
	data, sender, err := g.Receive(from)
	if err != nil {
		return v, sender, err
	}
	var e envelope[T]
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&e)
	return e.Value, sender, err
}

// Others lists every rank except the leader's.
func Others(g Group) (ranks []int) {
	for rank := 1; rank < g.RankInfo().Size; rank++ {
		ranks = append(ranks, rank)
	}
	return ranks
}

// Broadcast returns the leader's v in every process.
func Broadcast[T any](g Group, v T) (_ T, err error) {
	if g.RankInfo().Rank == Leader {
		return v, Send(g, v, Others(g)...)
	}
	v, _, err = Receive[T](g, Leader)
	return v, err
}

// Merge reduces the values of all processes in rank order, by calling merge on the leader, and returns the result
// in every process. With a nil group it returns v.
func Merge[T any](g Group, v T, merge func(a, b T) T) (T, error) {
	if g == nil {
		return v, nil
	}
	if g.RankInfo().Rank != Leader {
		if err := Send(g, v, Leader); err != nil {
			return v, err
		}
		return Broadcast(g, v)
	}
	for _, rank := range Others(g) {
		received, _, err := Receive[T](g, rank)
		if err != nil {
			return v, err
		}
		v = merge(v, received)
	}
	return Broadcast(g, v)
}

// Failure is a serializable error. The zero value means no error.
type Failure struct {
	Message string
	Input   bool // it matches inputerror.ErrInput
	Rank    int
}

// FailureOf converts an error of this process, which may be nil, to a Failure.
func FailureOf(g Group, err error) Failure {
	if err == nil {
		return Failure{}
	}
	return Failure{err.Error(), errors.Is(err, inputerror.ErrInput), g.RankInfo().Rank}
}

// Err returns the error, which names its rank unless that is the leader.
func (f Failure) Err() error {
	if f.Message == "" {
		return nil
	}
	err := errors.New(f.Message)
	if f.Input {
		err = inputerror.Errorf("%w", err)
	}
	if f.Rank != Leader {
		return &RankError{f.Rank, err}
	}
	return err
}

// RankError is an error of the process with the given rank.
type RankError struct {
	Rank int
	Err  error
}

func (e *RankError) Error() string { return fmt.Sprintf("rank %d: %v", e.Rank, e.Err) }

// Unwrap returns Err.
func (e *RankError) Unwrap() error { return e.Err }

// AllReduceError returns, in every process, the error of the lowest rank that has one.
func AllReduceError(g Group, local error) error {
	if g == nil {
		return local
	}
	first, err := Merge(g, FailureOf(g, local), func(a, b Failure) Failure {
		if a.Message != "" {
			return a
		}
		return b
	})
	if err != nil {
		return err
	}
	if local != nil && first.Rank == Leader && g.RankInfo().Rank == Leader {
		return local
	}
	return first.Err()
}
