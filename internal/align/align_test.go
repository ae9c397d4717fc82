package align

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
)

// newAxis takes labels that are separated by commas.
func newAxis(labels string) Axis {
	split := strings.Split(labels, ",")
	return Axis{Name: "the labels", Length: len(split), Labels: split}
}

func TestLabelsMatchInTheirUsualSpellings(t *testing.T) {
	for name, c := range map[string]struct {
		target, reference string
		expected          []int
	}{
		"repeats in order":       {"a,b,a", "b,a,a", []int{1, 0, 2}},
		"one label column":       {"E2 | B,E1 | A", "A,B", []int{1, 0}},
		"a column on each side":  {"0 | B,1 | A", "A | x,B | x", []int{1, 0}},
		"a counter is no label":  {"0 | A,1 | B", "0 | C,1 | D", []int{-1, -1}},
		"blank cells":            {"A | 1,B | ,C | 3,D | 4", "4,3,,1", []int{3, -1, 1, 0}},
		"letter case":            {"Actb,Gapdh", "GAPDH,ACTB", []int{1, 0}},
		"exact before case":      {"a,A", "A,a", []int{1, 0}},
		"ambiguous case":         {"ab,AB,c", "Ab,c", []int{-1, -1, 1}},
		"numbers":                {"400.0,1e3", "1000,400", []int{1, 0}},
		"long identifiers":       {"12345678901234567891", "12345678901234567892", []int{-1}},
		"make.names":             {"HLA-A,7SK,_x,a b", "a.b,X_x,X7SK,HLA.A", []int{3, 2, 1, 0}},
		"make.names, unique":     {"TBCE,x,TBCE", "TBCE.1,TBCE,x", []int{1, 2, 0}},
		"ambiguous make.names":   {"CD4+,CD4-", "CD4.", []int{-1, -1}},
		"neither is make.names":  {"CD4+", "CD4-", []int{-1}},
		"the other strand":       {"A[C>T]G", "C[G>A]T", []int{0}},
		"both strands are there": {"A[C>T]G,C[G>A]T", "CGT>A,ACG>T", []int{1, 0}},
		"doublets":               {"AC>CA,AC>CG", "AC | CG,AC | CA", []int{1, 0}},
	} {
		if result := MatchLabels(newAxis(c.target), newAxis(c.reference)); !slices.Equal(result.Indices, c.expected) {
			t.Errorf("%s: the indices are %v, expected %v", name, result.Indices, c.expected)
		}
	}
}

func TestEverySpellingOfTheMutationTypesMatchesEveryOther(t *testing.T) {
	// The arguments are the base before, the original, the new one, and the base after.
	spellings := []string{
		"%[1]c[%[2]c>%[3]c]%[4]c", "%[1]c.%[2]c.%[3]c.%[4]c", "%[1]c(%[2]c/%[3]c)%[4]c", "%[2]c>%[3]c | %[1]c%[2]c%[4]c", "%[1]c%[2]c%[4]c_%[2]c>%[3]c",
		"%[1]c%[2]c%[4]c>%[1]c%[3]c%[4]c", "%[1]c%[2]c%[4]c>%[3]c", "%[1]c%[2]c%[4]c%[3]c", "%[2]c%[3]c %[1]c.%[4]c", "%[2]c>%[3]c:%[1]c_%[4]c",
		"%[2]c->%[3]c %[1]cp%[2]cp%[4]c", "%[2]c>%[3]c | %[1]c%[2]c%[4]c | %[1]c[%[2]c>%[3]c]%[4]c",
	}
	spell := func(format string, order []int) Axis {
		axis := Axis{Length: len(order)}
		for _, i := range order {
			change := []string{"CA", "CG", "CT", "TA", "TC", "TG"}[i/16]
			axis.Labels = append(axis.Labels, fmt.Sprintf(format, "ACGT"[i/4%4], change[0], change[1], "ACGT"[i%4]))
		}
		return axis
	}
	random := rand.New(rand.NewPCG(1, 0))
	for _, first := range spellings {
		for _, second := range spellings {
			targetOrder, referenceOrder := random.Perm(96), random.Perm(96)
			result, err := Match(spell(first, targetOrder), spell(second, referenceOrder), Options{})
			if err != nil {
				t.Fatal(err)
			}
			for i, match := range result.Indices {
				if referenceOrder[match] != targetOrder[i] {
					t.Fatalf("%q and %q: type %d was matched to type %d", first, second, targetOrder[i], referenceOrder[match])
				}
			}
		}
	}
}

func TestPositionIsNeverASilentFallback(t *testing.T) {
	unlabelled := Axis{Name: "the rows", Length: 3}
	for name, c := range map[string]struct {
		target, reference Axis
		options           Options
		expected          []int
		message           string // of the error if expected is nil, and else of the note
	}{
		"no overlap":             {newAxis("a,b,c"), newAxis("x,y,z"), Options{}, nil, `first: "a", "b" and "c"; unmatched in the second: "x", "y" and "z"`},
		"empty intersection":     {newAxis("a,b,c"), newAxis("x,y,z"), Options{Mode: ByIntersection}, nil, "Align=position"},
		"position on request":    {newAxis("a,b,c"), newAxis("c,b,a"), Options{Mode: ByPosition}, []int{0, 1, 2}, ""},
		"position, other length": {newAxis("a,b,c"), newAxis("a,b"), Options{Mode: ByPosition}, nil, "differ in number"},
		"named against unnamed":  {unlabelled, newAxis("x,y,z"), Options{}, nil, "Align=position"},
		"named against numbered": {newAxis("1,2,3"), newAxis("x,y,z"), Options{}, nil, "Align=position"},
		"unnamed against named":  {newAxis("a,b,c"), unlabelled, Options{}, []int{0, 1, 2}, "by position"},
		"shuffled identifiers":   {newAxis("3,1,2"), unlabelled, Options{}, []int{0, 1, 2}, "by position"},
		"counted from 0 and 1":   {newAxis("1,2,3"), newAxis("0,1,2"), Options{}, []int{0, 1, 2}, ""},
		"R's default names":      {unlabelled, newAxis("V1,V2,V3"), Options{}, []int{0, 1, 2}, ""},
		"numbers from 1":         {unlabelled, newAxis("3,1,2"), Options{}, []int{1, 2, 0}, ""},
		"numbers from 0":         {unlabelled, newAxis("2,0,1"), Options{}, nil, "have none"},
		"small overlap":          {newAxis("a,b,c"), newAxis("a,y,z"), Options{Coverage: CoverMostOfTarget}, nil, "Align=intersection"},
		"small intersection":     {newAxis("a,b,c"), newAxis("y,a,z"), Options{Mode: ByIntersection}, []int{1, -1, -1}, ""},
		"most":                   {newAxis("a,b,c"), newAxis("b,a"), Options{Coverage: CoverMostOfTarget}, []int{1, 0, -1}, ""},
		"most is not all":        {newAxis("a,b,c"), newAxis("b,a"), Options{}, nil, `"c"`},
		"selection":              {Axis{Length: 3, Labels: []string{"a", "b", "a"}, Selected: []int{1, 2}}, newAxis("b,a"), Options{}, []int{-1, 0, 1}, ""},
	} {
		result, err := Match(c.target, c.reference, c.options)
		switch {
		case c.expected == nil && (!errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), c.message)):
			t.Errorf("%s: the error is %v, expected one with %q", name, err, c.message)
		case c.expected != nil && (err != nil || !slices.Equal(result.Indices, c.expected) || !strings.Contains(result.Note, c.message) || c.message == "" && result.Note != ""):
			t.Errorf("%s: got %v, %q and %v, expected %v and %q", name, result.Indices, result.Note, err, c.expected, c.message)
		}
	}
}

func TestShuffledNumberingIsNotMatchedByPosition(t *testing.T) {
	newAxis := func(labels ...string) Axis { return Axis{Name: "the columns", Labels: labels, Length: len(labels)} }
	for _, target := range []Axis{newAxis("V3", "V1", "V2"), newAxis("2", "0", "1")} {
		if result, err := Match(target, newAxis("1", "2", "3"), Options{}); err == nil {
			t.Errorf("%v were matched as %v, expected an error", target.Labels, result.Indices)
		}
		if result, err := Match(target, Axis{Length: 3}, Options{}); err != nil || !result.IsPositional {
			t.Errorf("%v against no labels: got %+v and %v, expected a match by position", target.Labels, result, err)
		}
	}
}
