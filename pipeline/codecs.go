package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"betanmf/internal/inputerror"
	"betanmf/matio"
	"betanmf/nmf"
	"betanmf/prepare"
)

// codec converts between a field of Config and its text form.
type codec struct {
	parse func(field reflect.Value, text string) error
	// format returns nil if the field has no value for this setting.
	format func(field reflect.Value) []string
}

// syntaxError describes the texts that a codec accepts.
type syntaxError string

func (e syntaxError) Error() string { return "expected " + string(e) }

var errZero = errors.New("the value is 0")

// newCodec returns the codec of a field of type T or *T. parse receives the field's current value, and format returns "" for no value.
func newCodec[T any](parse func(current T, text string) (T, error), format func(T) string) *codec {
	get := func(field reflect.Value) (value T) {
		if field = reflect.Indirect(field); field.IsValid() {
			value = field.Interface().(T)
		}
		return value
	}
	return &codec{
		parse: func(field reflect.Value, text string) error {
			value, err := parse(get(field), text)
			if err == nil {
				reallocate(field).Set(reflect.ValueOf(value))
			}
			return err
		},
		format: func(field reflect.Value) []string {
			if text := format(get(field)); text != "" && reflect.Indirect(field).IsValid() {
				return []string{text}
			}
			return nil
		},
	}
}

// reallocate returns field or, if field is a pointer, points it at a new value and returns that. The old value may belong to the
// caller.
func reallocate(field reflect.Value) reflect.Value {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
	}
	return reflect.Indirect(field)
}

// defaultCodec handles numbers, booleans, strings and string slices. A named string type is a case-insensitive keyword.
var defaultCodec = &codec{
	parse: func(field reflect.Value, text string) error {
		var value any
		var err error
		switch field = reallocate(field); field.Kind() {
		case reflect.Bool:
			if value, err = strconv.ParseBool(text); err != nil {
				return syntaxError("true or false")
			}
		case reflect.Int:
			value, err = strconv.Atoi(text)
		case reflect.Uint64:
			value, err = strconv.ParseUint(text, 10, 64)
		case reflect.Float64:
			value, err = strconv.ParseFloat(text, 64)
		case reflect.Slice:
			value = append(slices.Clip(field.Interface().([]string)), text)
		default:
			if value = text; field.Type() != reflect.TypeFor[string]() {
				value = strings.ToLower(text)
			}
		}
		if err != nil {
			return syntaxError("a number")
		}
		field.Set(reflect.ValueOf(value).Convert(field.Type()))
		return nil
	},
	format: func(field reflect.Value) []string {
		if field = reflect.Indirect(field); !field.IsValid() {
			return nil
		} else if list, isList := field.Interface().([]string); isList {
			return list
		}
		return []string{fmt.Sprint(field.Interface())}
	},
}

// nonzeroCodec rejects an explicit 0, which the library would replace by its default.
var nonzeroCodec = newCodec(func(_ int, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, syntaxError("an integer")
	} else if n == 0 {
		return 0, errZero
	}
	return n, nil
}, strconv.Itoa)

func parseChoice[T any](choices map[string]T, text string) (T, error) {
	value, found := choices[strings.ToLower(text)]
	if !found {
		return value, syntaxError(english.WordSeries(slices.Sorted(maps.Keys(choices)), "or"))
	}
	return value, nil
}

// formatChoice returns the lexically last name of value, or "".
func formatChoice[T comparable](choices map[string]T, value T) (name string) {
	for candidate, v := range choices {
		if v == value {
			name = max(name, candidate)
		}
	}
	return name
}

func newChoiceCodec[T comparable](choices map[string]T) *codec {
	return newCodec(func(_ T, text string) (T, error) { return parseChoice(choices, text) }, func(value T) string { return formatChoice(choices, value) })
}

// newCharacterCodec accepts one character, or its name.
func newCharacterCodec(names map[string]byte) *codec {
	return newCodec(func(_ byte, text string) (byte, error) {
		if len(text) == 1 {
			return text[0], nil
		}
		return parseChoice(names, text)
	}, func(c byte) string { return cmp.Or(formatChoice(names, c), string([]byte{c})) })
}

// newHeaderCodec returns the codec of "header" if hasHeader is true, and of "no-header" otherwise. The two settings share one *bool.
func newHeaderCodec(hasHeader bool) *codec {
	return &codec{
		parse: func(field reflect.Value, text string) error {
			isOn, err := strconv.ParseBool(text)
			switch {
			case err != nil:
				return syntaxError("true or false")
			case !isOn && !hasHeader:
			case !field.IsNil() && field.Elem().Bool() != (isOn && hasHeader):
				return inputerror.Errorf("{Read.Table.Header=true} and {Read.Table.Header=false} contradict each other; give one")
			default:
				reallocate(field).SetBool(isOn && hasHeader)
			}
			return nil
		},
		format: func(field reflect.Value) []string {
			if field.IsNil() || field.Elem().Bool() != hasHeader {
				return nil
			}
			return []string{"true"}
		},
	}
}

func parseBeta(_ float64, text string) (float64, error) {
	// The long names are scikit-learn's.
	beta, err := parseChoice(map[string]float64{"frobenius": 2, "kl": 1, "kullback-leibler": 1, "is": 0, "itakura-saito": 0}, text)
	if err != nil {
		if beta, err = strconv.ParseFloat(text, 64); err != nil {
			return 0, syntaxError("a number such as 0.5, or frobenius, kl or is")
		}
	}
	return beta, nil
}

var betaCodec = newCodec(parseBeta, func(beta float64) string { return fmt.Sprint(beta) })

func splitList(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' })
}

func formatList[T any](list []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ",")
}

var betasCodec = newCodec(func(_ []float64, text string) (betas []float64, _ error) {
	for _, word := range splitList(text) {
		beta, err := parseBeta(0, word)
		if err != nil {
			return nil, inputerror.Errorf("{Betas} has %q; it takes numbers, or frobenius, kl and is, as in 0,0.5,kl,2", word)
		}
		betas = append(betas, beta)
	}
	if betas == nil {
		return nil, inputerror.Errorf("{Betas} is empty; give a list, as in 0,0.5,1,2")
	}
	return betas, nil
}, formatList)

var solversCodec = newCodec(func(_ []nmf.Solver, text string) ([]nmf.Solver, error) {
	solvers := []nmf.Solver{}
	if !strings.EqualFold(text, "all") {
		for _, name := range splitList(text) {
			solvers = append(solvers, nmf.Solver(name))
		}
	}
	return solvers, nil
}, func(solvers []nmf.Solver) string { return cmp.Or(formatList(solvers), "all") })

var stepsCodec = newCodec(func(steps []prepare.Step, text string) ([]prepare.Step, error) {
	more, err := prepare.ParseSteps(text)
	return slices.Concat(steps, more), err
}, formatList)

var ranksCodec = newCodec(func(_ []int, text string) (ranks []int, _ error) {
	pattern := regexp.MustCompile(`^(\d{1,9})(?:(?:\.\.|-|:)(\d{1,9})(?::(\d{1,9}))?)?$`)
	for _, item := range splitList(text) {
		parts := pattern.FindStringSubmatch(item)
		if parts == nil || parts[3] != "" && !strings.Contains(item, "..") { // 2:2:8 has its step in the middle in MATLAB, and last in Python
			return nil, syntaxError("ranks, as in 2..8, or 2,4,8, or 10..50:5 for every fifth")
		}
		first, _ := strconv.Atoi(parts[1]) // nine digits fit
		last, _ := strconv.Atoi(cmp.Or(parts[2], parts[1]))
		step, _ := strconv.Atoi(cmp.Or(parts[3], "1"))
		if first < 1 || last < first || last > nmf.MaxRank || step < 1 {
			return nil, syntaxError(fmt.Sprintf("an ascending range of ranks from 1 to %d", nmf.MaxRank))
		}
		for k := first; k <= last; k += step {
			ranks = append(ranks, k)
		}
	}
	return ranks, nil
}, formatList)

var durationCodec = newCodec(func(_ time.Duration, text string) (time.Duration, error) {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		text = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, syntaxError("seconds, a time such as 10m or 1h30m, or 0 for none")
	}
	return d, nil
}, time.Duration.String)

// sizeCodec reads the suffixes K, M, G and T as powers of 1024, as Slurm does.
var sizeCodec = newCodec(func(_ int, text string) (int, error) {
	bytes, err := humanize.ParseBytes(regexp.MustCompile(`(?i)[kmgt]$`).ReplaceAllString(text, "${0}i"))
	if text != "0" && (err != nil || bytes < minMemory || bytes > 1<<60) {
		return 0, syntaxError("a size from 64M up, such as 500M or 4G, or 0 for what is free")
	}
	return int(bytes), nil
}, strconv.Itoa)

var longCodec = newCodec(func(long matio.LongOptions, text string) (matio.LongOptions, error) {
	columns := strings.Split(text, ",")
	if len(columns) != 3 {
		return long, syntaxError("three columns by name or number, as in sample,gene,count")
	}
	long.Row, long.Column, long.Value = columns[0], columns[1], columns[2]
	return long, nil
}, func(long matio.LongOptions) string { return long.Row + "," + long.Column + "," + long.Value })

var absentCodec = newCodec(func(long matio.LongOptions, text string) (matio.LongOptions, error) {
	long.Absent = matio.Absent(strings.ToLower(text))
	return long, nil
}, func(long matio.LongOptions) string { return string(long.Absent) })

var shapeCodec = newCodec(func(raw matio.RawOptions, text string) (matio.RawOptions, error) {
	dimensions := regexp.MustCompile(`^\(?([1-9]\d{0,17})\s*[xX×,]\s*([1-9]\d{0,17})\)?$`).FindStringSubmatch(text)
	if dimensions == nil {
		return raw, syntaxError("rows and columns, as in 1000x50")
	}
	raw.Rows, _ = strconv.Atoi(dimensions[1]) // 18 digits fit
	raw.Cols, _ = strconv.Atoi(dimensions[2])
	return raw, nil
}, func(raw matio.RawOptions) string {
	return strings.TrimPrefix(fmt.Sprintf("%dx%d", raw.Rows, raw.Cols), "0x0")
})
