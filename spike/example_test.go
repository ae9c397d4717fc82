package spike_test

import (
	"fmt"
	"log"

	"betanmf/matrix"
	"betanmf/spike"
)

func Example() {
	// [0 2 0; 1 0 1; 4 0 −4], as rows, columns and values.
	a, err := matrix.FromTriplets(3, 3, []int32{0, 1, 1, 2, 2}, []int32{1, 0, 2, 0, 2}, []float64{2, 1, 1, 4, -4})
	if err != nil {
		log.Fatal(err)
	}
	solver, err := spike.New(a, spike.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer solver.Close()
	x := make([]float64, 3)
	result, err := solver.Solve(x, []float64{4, 4, -8})
	fmt.Printf("%.3f %v %v\n", x, result.Residual < 1e-15, err)
	// Output: [1.000 2.000 3.000] true <nil>
}

func ExampleLaplacian() {
	chain, err := spike.NewLaplacian[float32](1, 5)
	if err != nil {
		log.Fatal(err)
	}
	x := []float32{0, 0, 11, 0, 0}
	err = chain.Solve(x, []float32{1, 1, 1, 1, 1}, 1)
	fmt.Printf("%.2f %v\n", x, err)
	// Output: [1.00 2.00 5.00 2.00 1.00] <nil>
}

func ExampleNewBanded() {
	// Each row has its entry before the diagonal, on it, and after it.
	a := &spike.Band{N: 3, K: 1, Values: []float64{
		0, 2, -1,
		-1, 2, -1,
		-1, 2, 0,
	}}
	solver, err := spike.NewBanded(a, spike.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer solver.Close()
	x := make([]float64, 3)
	_, err = solver.Solve(x, []float64{0, 0, 4})
	fmt.Printf("%.3f %v\n", x, err)
	// Output: [1.000 2.000 3.000] <nil>
}
