package validate

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/align"
	"betanmf/internal/backend"
	"betanmf/internal/graph"
	"betanmf/internal/inputerror"
	"betanmf/internal/objective"
	"betanmf/internal/optionname"
	"betanmf/matrix"
)

// Smoothing is nmf.Smoothing.
type Smoothing struct {
	Lambda float64
	Width  int
	Graph  mat.Matrix
}

// SmoothingFields has the name of each side's option.
var SmoothingFields = [2]string{"SmoothW", "SmoothH"}

// The topologies of Neighbours.
const Chain, Grid, Graph = "chain", "grid", "graph"

// Neighbours is the smoothing of one side, with Lambda in the user's units.
type Neighbours struct {
	objective.Smoothness
	Topology string
}

// findNeighbours builds the Laplacian of each smoothed side, without the features that preprocessing removed.
func (in *Input) findNeighbours() (err error) {
	for _, side := range backend.Sides {
		s, field := in.Smoothings[side], optionname.Format(SmoothingFields[side])
		if s.Lambda == 0 {
			continue
		}
		axis := in.getAxis(side)
		if axis.Length > matrix.MaxDimension {
			return inputerror.Errorf("%s is for up to %d rows or columns, and there are %d", field, matrix.MaxDimension, axis.Length)
		}
		found, nodes := &Neighbours{Lambda: s.Lambda, Topology: Graph}, axis.Selected
		var adjacency *matrix.Sparse
		switch width := cmp.Or(s.Width, axis.Length); {
		case s.Graph != nil:
			adjacency, nodes, err = in.alignGraph(optionname.Format(SmoothingFields[side]+".Graph"), s.Graph, side)
		case axis.Length%width != 0:
			err = inputerror.Errorf("%s has %d pixels, which do not make lines of %d", field, axis.Length, width)
		default:
			if found.Topology, adjacency = Chain, graph.Grid(axis.Length/width, width); s.Width > 0 {
				found.Topology = Grid
			}
			if nodes == nil {
				found.Grid = [2]int{axis.Length / width, width}
			}
		}
		if err != nil {
			return err
		}
		found.Laplacian, in.Neighbours[side] = graph.Laplacian(adjacency, nodes), found
		if len(found.Laplacian.Values) == found.Laplacian.Rows {
			in.AddNote("No two are neighbours under %s, so it did nothing.", field)
		}
	}
	return nil
}

// alignGraph checks a graph from the user, and returns the node of each row or column of X.
func (in *Input) alignGraph(name string, given mat.Matrix, side backend.Side) (_ *matrix.Sparse, nodes []int, err error) {
	a := matrix.Of(given)
	rows, cols := a.Dims()
	if err := CheckShape(a); err != nil || rows != cols {
		return nil, nil, inputerror.Errorf("%s is %d×%d; it must be square, with a weight for each pair of neighbours and 0 elsewhere", name, rows, cols)
	}
	if _, err := CheckAuxiliary(name, a, in.Threads); err != nil {
		return nil, nil, err
	}
	rowLabels, colLabels := a.Labels()
	if dense, ok := a.(*matrix.Dense); ok {
		a = dense.Sparse(false, in.Threads)
	}
	if rowLabels != nil && colLabels != nil {
		if order := align.MatchLabels(GetAxis(name, a, backend.W), GetAxis(name, a, backend.H)); order.MatchCount == rows && !slices.IsSorted(order.Indices) {
			return nil, nil, inputerror.Errorf("%s has its rows and its columns in different orders; give them the same", name)
		}
	} else if rowLabels == nil {
		rowLabels = colLabels
	}
	if nodes, err = in.matchAxis(side, given, align.Axis{Name: "the nodes of the graph", Length: rows, Labels: rowLabels}); err != nil {
		return nil, nil, optionname.Errorf("%s has %d nodes: %w ({SmoothW.Graph} is for the matrix's rows, and {SmoothH.Graph} for its columns)", name, rows, err)
	}
	return a.(*matrix.Sparse), nodes, nil
}
