package pipeline

import (
	"testing"

	"betanmf/internal/outputdir"
)

func TestFileWithoutAHashIsComparedByItsSize(t *testing.T) {
	previous := outputdir.Source{Name: "a", Bytes: 5}
	for current, isChanged := range map[*outputdir.Source]bool{{Name: "b", Bytes: 5, Hash: "h"}: false, {Name: "a", Bytes: 6}: true, {Name: "dataset:a", Bytes: 5}: true} {
		if isSameFile(previous, *current) == isChanged || isSameFile(*current, previous) == isChanged {
			t.Errorf("%+v", current)
		}
	}
}
