package modelio_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"gonum.org/v1/gonum/mat"

	"betanmf/modelio"
	"betanmf/nmf"
	"betanmf/prepare"
)

func Example_saveAndLoad() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "model")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// Fit with each sample scaled to a sum of 100, and save the model.
	x := mat.NewDense(3, 3, []float64{6, 2, 0, 0, 0, 5, 9, 3, 4})
	recipe := prepare.Recipe{Normalize: []prepare.Step{{Kind: prepare.SampleSum, Target: 100}}}
	model, err := nmf.Fit(ctx, x, 2, nmf.Options{Beta: new(1.0), Prepare: recipe})
	if err == nil {
		err = modelio.Save(dir, model, modelio.SaveOptions{})
	}
	if err != nil {
		log.Fatal(err)
	}

	// The loaded model scales new samples in the same way.
	loaded, err := modelio.Load(ctx, dir)
	if err != nil {
		log.Fatal(err)
	}
	result, err := nmf.Transform(ctx, loaded, mat.NewDense(1, 3, []float64{3, 1, 1}), nmf.TransformOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f %.0f\n", result.W.At(0, 0), result.W.At(0, 1))
	// Output: 80 20
}
