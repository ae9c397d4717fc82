package inputerror

import (
	"errors"
	"fmt"
	"testing"
)

func TestOptionErrorHasFieldValueAndRange(t *testing.T) {
	err := fmt.Errorf("reading x.csv: %w", NewRangeError("Table.Skip", -1, "at least 0"))
	option, found := errors.AsType[*OptionError](err)
	if !found || option.Field != "Table.Skip" || option.Value != -1 || option.Valid != "at least 0" || !errors.Is(err, ErrInput) {
		t.Fatalf("got %#v", option)
	}
	if expected := "reading x.csv: Table.Skip is -1; it must be at least 0"; err.Error() != expected {
		t.Errorf("got %q, expected %q", err, expected)
	}
}

func TestOnlyTheFormatHasPlaceholders(t *testing.T) {
	err := Errorf("there is no column %q; give {Table.Labels=%d}", "{Key}", 2)
	if expected := `there is no column "{Key}"; give Table.Labels=2`; err.Error() != expected {
		t.Errorf("got %q, expected %q", err, expected)
	}
	for field, expected := range map[Mentioning]bool{"Table.Labels": true, "": true, "Key": false} {
		if errors.Is(err, field) != expected {
			t.Errorf("errors.Is(err, %q) is %t", string(field), !expected)
		}
	}
	if errors.Is(Errorf("the file is empty"), Mentioning("")) {
		t.Error("an error without a placeholder mentions an option")
	}
}
