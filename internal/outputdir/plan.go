package outputdir

import (
	"strings"

	"betanmf/prepare"
)

const planFile = "prepare.json"

// savedPlan is prepare.json: the parameters that the preprocessing estimated. Its recipe is in run.json.
type savedPlan struct {
	Features int         `json:"features"`
	Labels   labels      `json:"labels"`
	Vectors  [][]float64 `json:"vectors"`
	Kept     []int       `json:"kept"`
}

// getRecipe returns the preprocessing that a run records.
func (r *Run) getRecipe() (prepare.Recipe, error) {
	steps, err := prepare.ParseSteps(strings.Join(r.Normalize, ","))
	return prepare.Recipe{Transpose: r.Transpose, Normalize: steps, TopVariable: r.TopVariable}, err
}

func (r *Run) setRecipe(recipe prepare.Recipe) {
	r.Transpose, r.TopVariable = recipe.Transpose, recipe.TopVariable
	for _, step := range recipe.Normalize {
		r.Normalize = append(r.Normalize, step.String())
	}
}
