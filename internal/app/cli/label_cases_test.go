package cli

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func checkEntries(t *testing.T, path string, tolerance float64, expected mat.Matrix) {
	t.Helper()
	if actual := readMatrix(t, path); !mat.EqualApprox(actual, expected, tolerance) {
		t.Errorf("%s is\n%v\nexpected\n%v", path, mat.Formatted(actual), mat.Formatted(expected))
	}
}

// rankTwoWeights are those of rankTwo under the components of knownComponents.
var rankTwoWeights = mat.NewDense(4, 2, []float64{1, 0, 2, 1, 0, 3, 1, 1})

const knownComponents = "name,a,b,c,d\none,1,2,0,1\ntwo,0,1,3,2\n"

func TestSignaturesMatchInAnySpelling(t *testing.T) {
	enterCases(t, "labels")
	for _, reference := range []string{"signatures_two_labels.tsv", "signatures_three_labels.tsv"} {
		expectExit(t, exitDone, "fit catalogue.tsv --samples columns --force --fix-w "+reference)
		checkEntries(t, "catalogue.fit/H.csv", 1e-3, mat.NewDense(2, 2, []float64{100, 0, 0, 100}))
	}
}

func TestCatalogueIsRefittedToCOSMICWithoutAFlag(t *testing.T) {
	if os.Getenv("BETANMF_DATA") == "" {
		t.Skip("BETANMF_DATA does not name the public data")
	}
	dir := filepath.Join(os.Getenv("BETANMF_DATA"), "signatures")
	original := readFile(t, filepath.Join(dir, "scenario8_catalog.csv"))
	var relabelled strings.Builder
	for line := range strings.Lines(original) {
		cells := strings.SplitN(line, ",", 3)
		if relabelled.Len() == 0 {
			relabelled.WriteString("Type," + cells[2])
		} else {
			fmt.Fprintf(&relabelled, "%c[%s]%c,%s", cells[1][0], cells[0], cells[1][2], cells[2])
		}
	}
	enterTempDirectory(t, original)
	writeFile(t, "y.csv", relabelled.String())
	for _, input := range []string{"x.csv", "y.csv"} {
		expectExit(t, exitDone, "fit "+input+" --samples columns --beta kl --max-iter 100 --fix-w "+filepath.Join(dir, "COSMIC_v3.4_SBS_GRCh37.txt"))
	}
	if readFile(t, "x.fit/H.csv") != readFile(t, "y.fit/H.csv") {
		t.Error("the exposures of the catalogue differ from those of its relabelled copy")
	}
	if run := readRun(t, "x.fit"); run.RelativeError > 0.1 {
		t.Errorf("the relative error is %v", run.RelativeError)
	}
}

func TestRespelledFeaturesGiveTheSameResult(t *testing.T) {
	enterCases(t, "labels")
	expectExit(t, exitDone, "fit train.csv --beta kl --fix-h known.csv")
	expectExit(t, exitDone, "fit train.csv --beta kl --fix-h known_lowercase.csv -o lower", "letter case")
	assertSameFactors(t, "train.fit", "lower")
	if divergence := float64(readRun(t, "lower").Divergence); math.Abs(divergence-557) > 1 {
		t.Errorf("the divergence is %v, expected 557", divergence)
	}
	for reference, cosines := range map[string][2]float64{"known_lowercase.csv": {0.9999, 1.0001}, "random_dotted.csv": {0, 0.8}} {
		if cosine := decodeJSON[matchResult](t, expectExit(t, exitDone, "match train.fit --json "+reference).stdout).MeanCosine; cosine < cosines[0] || cosine > cosines[1] {
			t.Errorf("the mean cosine with %s is %v, expected it within %v", reference, cosine, cosines)
		}
	}
	expectExit(t, exitDone, "transform train.fit train.csv")
	expectExit(t, exitDone, "transform train.fit train_dotted.csv", "make.names")
	assertSameFactors(t, "train.transform", "train_dotted.transform")
}

func TestEveryInputNeedsLabelsThatAgreeOrAnAlignFlag(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "h.csv", knownComponents)
	writeFile(t, "w.csv", "s,one,two\np,1,0\nq,2,1\nr,0,3\ns,1,1\n")
	writeFile(t, "other_h.csv", strings.Replace(knownComponents, "a,b,c,d", "k,l,m,n", 1))
	writeFile(t, "other_x.csv", strings.Replace(rankTwo, "a,b,c,d", "k,l,m,n", 1))
	writeFile(t, "graph.csv", "g,k,l,m,n\nk,0,1,0,0\nl,1,0,0,0\nm,0,0,0,1\nn,0,0,1,0\n")
	writeFile(t, "groups.csv", "id,group\nk,A\nl,A\nm,B\nn,B\n")
	writeFile(t, "bare.csv", "1,2,0,1\n2,5,3,4\n0,3,9,6\n1,3,3,3\n")
	expectExit(t, exitDone, "fit x.csv --fix-h h.csv")
	expectExit(t, exitDone, "fit bare.csv -k 2")
	for i, line := range []string{
		"fit x.csv --fix-h other_h.csv", "fit x.csv -k 2 --weights other_x.csv", "fit x.csv -k 2 --init-w w.csv --init-h other_h.csv",
		"fit x.csv -k 2 --graph-h graph.csv", "rank x.csv -k 1..2 --restarts 2 --weights other_x.csv", "transform x.fit other_x.csv",
		"match x.fit other_h.csv", "samples x.fit --groups groups.csv",
		"fit bare.csv --fix-h h.csv", "transform x.fit bare.csv", "match bare.fit h.csv", "samples bare.fit --groups groups.csv",
	} {
		if !strings.HasPrefix(line, "match") && !strings.HasPrefix(line, "samples") {
			line += fmt.Sprint(" -o out", i)
		}
		expectExit(t, exitBadInput, line, "--align position")
		expectExit(t, exitDone, line+" --align position")
	}
	checkEntries(t, "out0/W.csv", 1e-3, rankTwoWeights)
}

func TestIntersectionFitsTheFeaturesInCommon(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "h.csv", "name,c,z,a\none,0,5,1\ntwo,3,5,0\n")
	expectExit(t, exitBadInput, "fit x.csv --fix-h h.csv", "--align intersection", `"b" and "d"`, `"z"`)
	expectExit(t, exitDone, "fit x.csv --fix-h h.csv --align intersection", "lack 2 of the 4 features")
	checkEntries(t, "x.fit/W.csv", 1e-3, rankTwoWeights)
	expectExit(t, exitDone, "transform x.fit x.csv")
	checkEntries(t, "x.transform/W.csv", 1e-3, rankTwoWeights)

	writeFile(t, "weights.csv", "g,a,b,c,d\np,1,1,1,1\nq,1,1,1,1\nr,1,1,1,1\n")
	writeFile(t, "w.csv", "s,one,two\np,1,0.5\nq,2,1\nr,0.5,3\n")
	writeFile(t, "graph.csv", "g,a,b\na,0,1\nb,1,0\n")
	expectExit(t, exitDone, "fit x.csv -k 2 --weights weights.csv --init-w w.csv --init-h h.csv --graph-h graph.csv --align intersection -o others")
	if missing := readRun(t, "others").Missing; missing != 4 {
		t.Errorf("%d entries are missing, expected the 4 without a weight", missing)
	}
	expectExit(t, exitBadInput, "fit x.csv --fix-w w.csv --align intersection -o fixed", "3 of the 4 samples")
}

func TestFixedComponentsAccumulateAndAreSelectedByName(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "h.csv", knownComponents+"three,9,0,0,1\n")
	writeFile(t, "one.csv", "name,D,C,B,A\none,1,0,2,1\n")
	writeFile(t, "two.csv", "feature,two\nb,1\na,0\nc,3\nd,2\n")
	writeFile(t, "h.mat", encodeMAT4("X", 2, 1, 2, 3, 4)+encodeMAT4("H", 3, 9, 0, 1, 0, 1, 2, 0, 3, 0, 1, 2, 1))
	expectExit(t, exitDone, "fit x.csv --fix-h h.csv -o all")
	for i, flags := range []string{"--fix-h one.csv --fix-h two.csv", "--fix-h h.csv:one,two", "--fix-h all:one --fix-h all:two", "--fix-h h.mat:H:3,2"} {
		dir := fmt.Sprint("out", i)
		expectExit(t, exitDone, "fit x.csv --max-iter 1 --tol 0 -o part --force "+flags)
		expectExit(t, exitDone, "fit --resume part --max-iter 500 -o "+dir)
		checkEntries(t, dir+"/W.csv", 1e-3, rankTwoWeights)
	}
	expectExit(t, exitBadInput, "fit x.csv --fix-h h.csv:four", `"four"`, `"one", "two" and "three"`)

	expectExit(t, exitDone, "fit x.csv -k 1 -o a")
	expectExit(t, exitDone, "fit x.csv -k 2 -o b")
	expectExit(t, exitDone, "fit x.csv --transpose --samples columns --fix-w a --fix-w b -k 4 -o both")
	if names := readMatrix(t, "both/W.csv").ColLabels; !slices.Equal(names, []string{"a_1", "b_1", "2", "4"}) {
		t.Errorf("the components are %q", names)
	}
	if cosine := decodeJSON[matchResult](t, expectExit(t, exitDone, "match b both --json").stdout).MeanCosine; cosine < 0.9999 {
		t.Errorf("the cosine between a fit and one that has its components fixed is %v", cosine)
	}
}

func TestFixedComponentsMustBeInTheUnitsOfTheFit(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	writeFile(t, "h.csv", knownComponents)
	expectExit(t, exitBadInput, "fit x.csv --fix-h h.csv --normalize log1p", "--fix-preprocessed")
	expectExit(t, exitDone, "fit x.csv --fix-h h.csv --normalize sample-sum -o scaled")
	expectExit(t, exitDone, "fit x.csv --fix-h h.csv --normalize log1p --fix-preprocessed --max-iter 1 --tol 0")
	expectExit(t, exitDone, "fit --resume x.fit")
	expectExit(t, exitDone, "fit x.csv --fix-h x.fit --normalize log1p -o alike")
	expectExit(t, exitBadInput, "fit x.csv --fix-h x.fit -o unlike", `"log1p"`)
}

func TestRepeatedFlagIsRejected(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	for _, flags := range []string{"-k 2 -k 3", "-k 2 -o a --output=b", "-k 2 --weights a --weights b", "-k 2 --force --force=false"} {
		expectExit(t, exitBadInput, "fit x.csv "+flags, "given twice")
	}
	expectExit(t, exitDone, "fit x.csv -k 2 -k 2 --drop a --drop b")
}

func TestTransformReadsTheLayerOfTheFit(t *testing.T) {
	requireHDF5(t)
	enterCases(t, "labels")
	writeFile(t, "h.csv", knownComponents)
	writeFile(t, "x.csv", rankTwo)
	expectExit(t, exitDone, "fit layers.h5ad.gz:counts --fix-h h.csv")
	for _, input := range []string{"layers.h5ad.gz", "x.csv"} {
		expectExit(t, exitDone, "transform layers.fit -o out --force "+input)
		checkEntries(t, "out/W.csv", 1e-3, rankTwoWeights)
	}
	expectExit(t, exitBadInput, "transform layers.fit no_layers.h5ad.gz", `"counts"`, "--key")
	expectExit(t, exitDone, "transform layers.fit no_layers.h5ad.gz:X")
	expectExit(t, exitBadInput, "info layers.h5ad.gz:counts --key X", "give one")
}

func TestTransformInheritsTheFeatureTypeAndTheCodes(t *testing.T) {
	enterCases(t, "tables")
	for input, featureCount := range map[string]int{"antibodies_10x": 195, "antibodies_10x:all": 200} {
		expectExit(t, exitDone, "fit -k 2 -o cells --force "+input)
		expectExit(t, exitDone, "transform cells antibodies_10x -o out --force")
		if features := readRun(t, "out").Features; features.Used+features.Unweighted != featureCount || features.Unknown+features.Absent != 0 {
			t.Errorf("after a fit of %s, the features are %+v", input, features)
		}
	}
	expectExit(t, exitDone, "fit sentinel.csv -k 1 --as-missing -999")
	expectExit(t, exitDone, "transform sentinel.fit sentinel.csv", "1 missing entry")
	expectExit(t, exitDone, "fit thousands_dots.tsv -k 1 --decimal comma")
	writeFile(t, "new.tsv", "s\tzinc\tiron\tlead\tcopper\tnickel\ns0\t2.713\t2.827\t1.510\t2.845\t2.733\n")
	expectExit(t, exitDone, "transform thousands_dots.fit new.tsv")
	checkEntries(t, "new.transform/W.csv", 1e-3, readMatrix(t, "thousands_dots.fit/W.csv").Rows(0, 1))
}

func TestSoundOfAnotherRateIsRejected(t *testing.T) {
	sound, _ := synthesizeTwoNotes()
	enterTempDirectory(t, rankTwo)
	writeFile(t, "a.wav", sound)
	writeFile(t, "b.wav", strings.Replace(sound, "\x40\x1f\x00\x00\x80\x3e\x00\x00", "\x80\x3e\x00\x00\x00\x7d\x00\x00", 1))
	expectExit(t, exitDone, "fit a.wav -k 2 --max-iter 5")
	for _, line := range []string{"transform a.fit b.wav", "fit b.wav --fix-w a.fit"} {
		expectExit(t, exitBadInput, line, "16000 Hz", "8000 Hz")
	}
	expectExit(t, exitBadInput, "transform a.fit a.wav --window 512", "the fit's was 1024")
}

func TestLabelFilesNameTheAxes(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	expectExit(t, exitDone, "convert x.csv x.npy")
	writeFile(t, "h.csv", "name,d,c,b,a\none,1,0,2,1\ntwo,2,3,1,0\n")
	writeFile(t, "rows.txt", "p\nq\nr\ns\n")
	writeFile(t, "columns.tsv", "id\tsymbol\nE1\ta\nE2\tb\nE3\tc\nE4\td\n")
	for _, columns := range []string{"columns.tsv", "columns.tsv:2", "columns.tsv:symbol"} {
		expectExit(t, exitDone, "fit x.npy --fix-h h.csv --max-iter 1 --tol 0 --force --row-labels rows.txt --column-labels "+columns)
		expectExit(t, exitDone, "fit --resume x.fit --max-iter 500 -o out --force")
		checkEntries(t, "out/W.csv", 1e-3, rankTwoWeights)
	}
	assertContains(t, readFile(t, "out/W.csv"), "\nq,")
	writeFile(t, "rows.txt", "s\nr\nq\np\n")
	expectExit(t, exitBadInput, "fit --resume x.fit -o changed", "rows.txt differs")
	expectExit(t, exitBadInput, "info x.npy --row-labels h.csv", "3 labels", "4×4")
}

func TestGroupsMayFollowANumberAndASpace(t *testing.T) {
	fitKnown(t)
	for _, groups := range []string{"0 sport\n1 sport\n2 politics\n3 politics\n", "% classes\ns politics\nr politics\nq sport\np sport\n", "B sport\nB sport\nB politics\nB politics\n"} {
		writeFile(t, "g.txt", groups)
		assertContains(t, strings.Join(strings.Fields(expectExit(t, exitDone, "samples x.fit --groups g.txt").stdout), " "), "sport 2 =one", "politics 2 two")
	}
	writeFile(t, "g.txt", "w\nx\ny\nz\n")
	expectExit(t, exitBadInput, "samples x.fit --groups g.txt", "a group of its own")
}
