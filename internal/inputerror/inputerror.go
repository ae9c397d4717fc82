// Package inputerror distinguishes errors that other input or other options would prevent from
// failures of the program or the machine. Messages name options as package optionname describes.
package inputerror

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/dustin/go-humanize/english"

	"betanmf/internal/optionname"
)

// ErrInput matches, through errors.Is, every error that this package creates.
var ErrInput = errors.New("bad input")

// Mentioning matches, through errors.Is, an error whose format has a placeholder for this field.
// The empty Mentioning matches any placeholder.
type Mentioning string

func (m Mentioning) Error() string { return "an error that mentions the option " + string(m) }

type inputError struct {
	error
	format string
}

func (e inputError) Unwrap() error { return e.error }

func (e inputError) Is(target error) bool {
	field, isMentioning := target.(Mentioning) //nolint:errorlint // target is not a wrapper
	return target == ErrInput || isMentioning && slices.ContainsFunc(optionname.Placeholder.FindAllStringSubmatch(e.format, -1),
		func(groups []string) bool { return field == "" || groups[1] == string(field) })
}

// Errorf is fmt.Errorf for invalid input, with placeholders in format.
func Errorf(format string, args ...any) error {
	return inputError{optionname.Errorf(format, args...), format}
}

// OptionError reports an option whose value is not valid.
type OptionError struct {
	// Field is the Go field, relative to the options that were checked, as in "MaxIter" or "Table.Skip".
	Field string
	// Value is the rejected value.
	Value any
	// Valid describes the valid values, as in "from 0 to 1" or "rows or columns".
	Valid string

	message error
}

func (e *OptionError) Error() string { return e.message.Error() }

// Unwrap returns an error that matches ErrInput.
func (e *OptionError) Unwrap() error { return e.message }

// NewOptionError returns an OptionError with the message of Errorf.
func NewOptionError(field string, value any, valid, format string, args ...any) error {
	return &OptionError{field, value, valid, Errorf(format, args...)}
}

// NewRangeError returns an OptionError that reads "FIELD is VALUE; it must be VALID".
func NewRangeError(field string, value any, valid string) error {
	return NewOptionError(field, value, valid, "{"+field+"} is %s; it must be %s", formatValue(value), valid)
}

// NewValueError returns an OptionError that reads "FIELD is VALUE; it takes VALID".
func NewValueError(field string, value any, valid string) error {
	return NewOptionError(field, value, valid, "{"+field+"} is %s; it takes %s", formatValue(value), valid)
}

// formatValue quotes text and characters.
func formatValue(value any) string {
	if kind := reflect.ValueOf(value).Kind(); kind == reflect.String || kind == reflect.Uint8 {
		return fmt.Sprintf("%q", value)
	}
	return fmt.Sprint(value)
}

// CheckOneOf returns an OptionError unless value is one of the choices.
func CheckOneOf[T ~string](field string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return NewValueError(field, value, english.WordSeries(words, "or"))
}
