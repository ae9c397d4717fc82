package matio

import (
	"errors"
	"strings"
	"testing"

	"betanmf/internal/memory"
	"betanmf/matio/internal/core"
)

func TestLabelsBeyondTheMemoryLimitAreRejectedEarly(t *testing.T) {
	const rowCount = 400_000 // 1.6 GB of labels
	defer memory.Limit(400 << 20)()
	row, rowsRead := []byte(strings.Repeat("x", 4000)+",1,2\n"), 0
	_, err := Read(t.Context(), core.NewGeneratorReader(func() ([]byte, error) {
		if rowsRead++; rowsRead > rowCount {
			return nil, nil
		}
		return row, nil
	}), Options{})
	if !errors.Is(err, ErrInput) || !strings.Contains(err.Error(), "of labels") || rowsRead > rowCount/3 {
		t.Errorf("after %d of the %d rows, the error is %v", rowsRead, rowCount, err)
	}
}
