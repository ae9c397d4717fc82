package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"betanmf/nmf"
	"betanmf/pipeline"
)

func Example_fitAndTransform() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "pipeline")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// betanmf fit - -k 2 --beta kl -o DIR/fit
	fit, err := pipeline.Run(ctx, pipeline.Config{
		Input:  "-",
		Stdin:  strings.NewReader("text,goal,team,vote\nsport,6,2,0\nnews,0,0,5\nboth,9,3,4\n"),
		K:      2,
		Fit:    nmf.Options{Beta: new(1.0)},
		Output: filepath.Join(dir, "fit"),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fit.Run.Files)

	// betanmf transform DIR/fit - -o DIR/new
	result, err := pipeline.Run(ctx, pipeline.Config{
		Command: pipeline.Transform,
		Model:   fit.Directory,
		Input:   "-",
		Stdin:   strings.NewReader("text,vote,team,goal\nnew,7,1,3\n"),
		Output:  filepath.Join(dir, "new"),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f %.0f\n", result.Model.W.At(0, 0), result.Model.W.At(0, 1))
	// Output:
	// [W.csv H.csv features.csv markers.csv trace.csv labels.json report.html run.json]
	// 4 7
}
