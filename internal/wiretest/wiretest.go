// Package wiretest has the checks that keep stored formats readable.
package wiretest

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// CheckSchema fails unless the fields of the wire struct T, at every depth, are exactly the lines of the
// file at path. A new field needs a new line. Removing or editing a line makes stored data unreadable.
func CheckSchema[T any](t *testing.T, path string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	stored, current := strings.Fields(string(text)), listFields("", reflect.TypeFor[T]())
	for _, field := range stored {
		if !slices.Contains(current, field) {
			t.Errorf("stored data has the field %s, which would no longer be read; restore its name and type", field)
		}
	}
	for _, field := range current {
		if !slices.Contains(stored, field) {
			t.Errorf("%s lacks the new field %s", path, field)
		}
	}
}

// listFields returns the path and the kind of each scalar in a type, as in "Trace[].Iteration:int".
func listFields(path string, t reflect.Type) (fields []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return listFields(path, t.Elem())
	case reflect.Slice:
		return listFields(path+"[]", t.Elem())
	case reflect.Array:
		return listFields(fmt.Sprintf("%s[%d]", path, t.Len()), t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			fields = append(fields, listFields(strings.TrimPrefix(path+"."+field.Name, "."), field.Type)...)
		}
		return fields
	}
	return []string{path + ":" + t.Kind().String()}
}

// Fill sets each exported scalar in *value, at every depth, to a distinct nonzero value, and gives each slice one
// element. A round trip that drops or swaps a field then changes the value.
func Fill(value any) {
	count := 0
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		switch count++; v.Kind() {
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case reflect.Array:
			for i := range v.Len() {
				fill(v.Index(i))
			}
		case reflect.Struct:
			for field, member := range v.Fields() {
				if field.IsExported() {
					fill(member)
				}
			}
		case reflect.Bool:
			v.SetBool(true)
		case reflect.String:
			v.SetString(fmt.Sprint(count))
		default:
			v.Set(reflect.ValueOf(count).Convert(v.Type()))
		}
	}
	fill(reflect.ValueOf(value).Elem())
}
