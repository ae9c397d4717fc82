package table

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
)

func TestWideLayoutIsInferredFromTheEdges(t *testing.T) {
	const columnCount = 4*wideEdge + 50
	header, random := strings.Join(sliceutil.Generate(columnCount, func(j int) string { return fmt.Sprint("c", j) }), ","), rand.New(rand.NewPCG(5, 6))
	rows := sliceutil.Map([]string{"p,", "q,", "r,"}, func(label string) string {
		return label + strings.Join(sliceutil.Generate(columnCount, func(int) string { return fmt.Sprint(float64(random.IntN(40)) / 4) }), ",")
	})
	body := strings.Join(rows, "\n")
	for _, text := range []string{"g," + header + "\n" + body, "Title\n" + header + "\n" + body, "g," + header + ",note\n" + strings.Join(rows, ",x\n") + ",x"} {
		s, err := readSample(strings.NewReader(text), core.Options{}, false)
		if err != nil {
			t.Fatal(err)
		}
		if l := s.inferWideLayout(core.TableOptions{}); l == nil || l.countDataColumns() != columnCount {
			t.Errorf("the layout of %.20q was not inferred from its edges", text)
		}
	}
}
