package nmf_test

import (
	"context"
	"fmt"
	"log"

	"gonum.org/v1/gonum/mat"

	"betanmf/matrix"
	"betanmf/nmf"
)

func ExampleTransform() {
	h, err := matrix.New(2, 3, []float64{
		0.75, 0.25, 0,
		0, 0, 1,
	})
	if err != nil {
		log.Fatal(err)
	}
	sample := mat.NewDense(1, 3, []float64{9, 3, 2})
	result, err := nmf.Transform(context.Background(), &nmf.Model{H: h, Beta: 1}, sample, nmf.TransformOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", mat.Formatted(result.W))
	// Output: [12.00   2.00]
}

func ExampleFitEach() {
	x := mat.NewDense(2, 2, []float64{2, 1, 1, 2})
	jobs := []nmf.Job{{K: 1}, {K: 2}}
	relativeErrors := make([]float64, len(jobs))
	err := nmf.FitEach(context.Background(), x, jobs, nmf.Options{}, func(job int, m *nmf.Model, err error) error {
		if err == nil {
			relativeErrors[job] = m.RelativeError
		}
		return err
	})
	fmt.Printf("%.2f %v\n", relativeErrors, err)
	// Output: [0.32 0.00] <nil>
}
