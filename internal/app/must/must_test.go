package must

import (
	"errors"
	"io"
	"strconv"
	"testing"
)

func TestTryReturnsTheFirstError(t *testing.T) {
	value := 0
	err := Try(func() {
		value = Get(strconv.Atoi("7"))
		Assert(value == 7, "value is %d", value)
		Assert(value == 8, "value is %d: %w", value, io.EOF)
		value = 9
	})
	if !errors.Is(err, io.EOF) || value != 7 {
		t.Errorf("got the value %d and the error %v, want 7 and EOF", value, err)
	}
	if err := Try(func() { Do(nil) }); err != nil {
		t.Errorf("got %v, want nil", err)
	}
}

func TestTryPropagatesOtherPanics(t *testing.T) {
	defer func() {
		if got := recover(); got != io.EOF {
			t.Errorf("got the panic value %v, want EOF", got)
		}
	}()
	t.Errorf("Try returned %v", Try(func() { panic(io.EOF) }))
}
