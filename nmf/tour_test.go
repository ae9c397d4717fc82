package nmf_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

func Example_tour() {
	ctx := context.Background()
	read := func(table string) *matrix.Dense {
		in, err := matio.Read(ctx, strings.NewReader(table), matio.Options{})
		if err != nil {
			log.Fatal(err)
		}
		return in.Matrix
	}

	// Fit two topics to word counts, with each text scaled to 100 words.
	texts := read("text,goal,team,the,vote,law\nsport,6,2,12,0,0\nnews,0,0,6,3,1\nboth,9,3,24,3,1\n")
	model, err := nmf.Fit(ctx, texts, 2, nmf.Options{
		Beta:    new(1.0),
		Prepare: prepare.Recipe{Normalize: []prepare.Step{{Kind: prepare.SampleSum, Target: 100}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range model.Describe(1) {
		fmt.Printf("%s: %.0f%%, largest %q, most specific %q\n", c.Name, 100*c.Share, c.ByWeight[0].Label, c.BySpecificity[0].Label)
	}

	// Weigh a new text. Its words are matched by name, and one count is missing.
	text := read("text,law,vote,the,team,goal,tax\nnew,2,6,24,NA,6,5\n")
	result, err := nmf.Transform(ctx, model, text, nmf.TransformOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("unknown words:", result.Alignment.Unknown)

	// Estimate that count, in the text's own units.
	done, err := result.Impute(text, nmf.ImputeOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("team: %.1f\n", done.X.At(0, 3))
	// Output:
	// 1: 58%, largest "the", most specific "goal"
	// 2: 42%, largest "the", most specific "vote"
	// unknown words: [tax]
	// team: 2.0
}

func TestLibraryPageShowsTheExample(t *testing.T) {
	source, sourceErr := os.ReadFile("tour_test.go")
	page, pageErr := os.ReadFile("../docs/library.md")
	_, example, _ := strings.Cut(string(source), "func Example_tour")
	example, _, _ = strings.Cut(example, "func Test")
	if !strings.Contains(string(page), strings.TrimSpace(example)) || sourceErr != nil {
		t.Error("docs/library.md does not have the code of Example_tour", sourceErr, pageErr)
	}
}
