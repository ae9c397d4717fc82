package sell_test

import (
	"fmt"
	"log"

	"betanmf/matrix"
	"betanmf/sell"
)

func Example() {
	// [2 0 1; 0 3 0; 1 0 4] in CSR.
	a, err := sell.New(matrix.Compressed[float64]{
		Rows: 3, Cols: 3, Starts: []int64{0, 2, 3, 5}, Indices: []int32{0, 2, 1, 0, 2}, Values: []float64{2, 1, 3, 1, 4},
	}, sell.Options{C: 2, Sigma: sell.All})
	if err != nil {
		log.Fatal(err)
	}
	x, y := []float64{1, 2, 3}, make([]float64, 3)
	dots, err := a.MulVecDots(y, x, x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("A·x = %v, xᵀ·A·x = %v, occupancy %.2f\n", y, real(dots.ZY), a.Occupancy())
	// Output: A·x = [5 6 13], xᵀ·A·x = 56, occupancy 0.83
}

func ExampleMatrix_MulBlock() {
	// [2 0 1; 0 3 0], as rows, columns and values.
	csr, err := matrix.FromTriplets(2, 3, []int32{0, 0, 1}, []int32{0, 2, 1}, []float32{2, 1, 3})
	if err != nil {
		log.Fatal(err)
	}
	a, err := sell.New(csr, sell.Options{})
	if err != nil {
		log.Fatal(err)
	}
	// Two vectors, side by side.
	x, y := []float32{1, 10, 2, 20, 3, 30}, make([]float32, 4)
	err = a.MulBlock(y, x, 2)
	fmt.Println(y, err)
	// Output: [5 50 6 60] <nil>
}
