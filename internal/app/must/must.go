// Package must aborts a procedure at its first error. It is for the benchmarks and the
// experiments, which are long sequences of steps in which every error is fatal.
//
// Do, Get and Assert panic on failure, and Try converts that panic back to an error. Call them only
// on the goroutine of an enclosing Try. Library packages return their errors instead.
package must

import "fmt"

// abort is the value of the panics that Try recovers.
type abort struct{ error }

// Do aborts if err is not nil.
func Do(err error) {
	if err != nil {
		panic(abort{err})
	}
}

// Get returns value, or aborts if err is not nil.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}

// Assert aborts with the formatted error if condition is false.
func Assert(condition bool, format string, args ...any) {
	if !condition {
		Do(fmt.Errorf(format, args...))
	}
}

// Try calls procedure, and returns the error that aborted it, or nil. Other panics propagate.
func Try(procedure func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case abort:
			err = value.error
		default:
			panic(value)
		}
	}()
	procedure()
	return nil
}
