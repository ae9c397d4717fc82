package core

import (
	"fmt"

	"betanmf/internal/inputerror"
)

// NewCorruptFileError reports the error of a format library as a corrupt input file.
func NewCorruptFileError(what string, cause any) error {
	return inputerror.Errorf("the %s is truncated or corrupt (%.200s); download or save it again", what, fmt.Sprint(cause))
}

// WrapLibraryPanic must be deferred. It converts a panic in a format library to a NewCorruptFileError in *err.
func WrapLibraryPanic(err *error, what string) {
	if cause := recover(); cause != nil {
		*err = NewCorruptFileError(what, cause)
	}
}

func NewEmptyMatrixError(rows, cols int) error {
	return inputerror.Errorf("the matrix is empty (%d×%d)", rows, cols)
}
