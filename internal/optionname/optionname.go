// Package optionname formats the names of the options that errors, hints and notes mention.
//
// A message names an option by a placeholder that holds its Go field, as in "raise {MaxIter}", or
// its field and a value, as in "use {Storage=dense}". A program sees the field. A front end that
// has other names for the options, such as the command line, installs a Formatter.
package optionname

import (
	"fmt"
	"regexp"
	"strings"
)

// Formatter returns the display text of a field and, unless it is empty, a value. The value may be a verb of package fmt.
type Formatter func(field, value string) string

// FormatGoField is the default Formatter.
func FormatGoField(field, value string) string {
	if value == "" {
		return field
	}
	return field + "=" + value
}

var formatter Formatter = FormatGoField

// SetFormatter selects the format for the whole program, as a locale does. Call it only during initialization.
func SetFormatter(f Formatter) { formatter = f }

// Format returns the display text of a field.
func Format(field string) string { return formatter(field, "") }

// FormatValue returns the display text of a field with a value.
func FormatValue(field, value string) string { return formatter(field, value) }

// Placeholder matches a placeholder. Its groups are the field and the value.
var Placeholder = regexp.MustCompile(`\{([A-Z][\w.]*)(?:=([^{}]+))?\}`)

// Expand replaces the placeholders in template, which must not contain text from the user.
func Expand(template string) string {
	return Placeholder.ReplaceAllStringFunc(template, func(placeholder string) string {
		field, value, _ := strings.Cut(placeholder[1:len(placeholder)-1], "=")
		return formatter(field, value)
	})
}

// Sprintf is fmt.Sprintf with placeholders in format. The arguments are not expanded.
func Sprintf(format string, args ...any) string { return fmt.Sprintf(Expand(format), args...) }

// Errorf is fmt.Errorf with placeholders in format.
func Errorf(format string, args ...any) error { return fmt.Errorf(Expand(format), args...) }
