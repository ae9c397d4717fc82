// Package recipes_test runs the sh blocks of the pages beside it, and looks in the
// output of each for the lines of the text block that follows.
package recipes_test

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "betanmf/internal/app/cli" // so that a change to the command voids a cached result
)

// needs has each page's directories of data.
var needs = map[string]string{
	"gene-programs.md": "pbmc_facs h5ad", "signatures.md": "breast21", "topics.md": "tdt2", "separation.md": "music_wav", "unmixing.md": "jasper",
}

var (
	step     = regexp.MustCompile("(?s)```sh\n(.*?)```\n\n```text\n(.*?)\n```")
	word     = regexp.MustCompile(`[^\s,()]+`)
	measured = regexp.MustCompile(`^(\d+\.(\d+))[%°]?$|^(\d+)%$`)
)

func TestRecipes(t *testing.T) {
	if os.Getenv("BETANMF_DATA") == "" {
		t.Skip("BETANMF_DATA does not name a directory of the public data")
	}
	data, _ := filepath.Abs(os.Getenv("BETANMF_DATA"))
	bin := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(bin, "betanmf"), "betanmf").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	env := append(os.Environ(), "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"), "BETANMF_DATA="+data, "BETANMF_MIRROR=off")
	pages, _ := filepath.Glob("*.md")
	for _, name := range slices.DeleteFunc(pages, func(name string) bool { return name == "README.md" }) {
		t.Run(name, func(t *testing.T) {
			for directory := range strings.FieldsSeq(needs[name]) {
				if _, err := os.Stat(filepath.Join(data, directory)); err != nil {
					t.Skip("the data is absent:", err)
				}
			}
			if testing.Short() && name != "signatures.md" {
				t.Skip("under -short, only the recipe with the smallest data runs")
			}
			t.Parallel()
			runPage(t, name, env)
		})
	}
}

func runPage(t *testing.T, name string, env []string) {
	page, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	steps := step.FindAllStringSubmatch(string(page), -1)
	if len(steps) == 0 || 4*len(steps) != strings.Count(string(page), "```") {
		t.Fatal("the blocks must come in pairs, of sh and then text")
	}
	const divider = "end of a block"
	var script, stderr strings.Builder
	for _, s := range steps {
		script.WriteString(s[1] + "echo " + divider + "\n")
	}
	shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script.String())
	shell.Dir, shell.Env, shell.Stderr = t.TempDir(), env, &stderr
	out, err := shell.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	for i, printed := range strings.Split(string(out), divider)[:len(steps)] {
		lines := strings.Split(printed, "\n")
		for expected := range strings.SplitSeq(steps[i][2], "\n") {
			at := slices.IndexFunc(lines, func(got string) bool { return agrees(expected, got) })
			if at < 0 {
				t.Errorf("block %d does not print, in its place,\n%s\nbut:\n%s", i+1, expected, printed)
				break
			}
			lines = lines[at+1:]
		}
	}
}

// agrees compares lines word by word, up to a "…". Processors round differently, so
// a decimal or a percentage may be off by 2% and one in its last digit.
func agrees(expected, got string) bool {
	expected, open := strings.CutSuffix(expected, "…")
	expectedWords, words := word.FindAllString(expected, -1), word.FindAllString(got, -1)
	if open {
		words = words[:min(len(words), len(expectedWords))]
	}
	return slices.EqualFunc(expectedWords, words, func(a, b string) bool {
		p, q := measured.FindStringSubmatch(a), measured.FindStringSubmatch(b)
		if p == nil || q == nil {
			return a == b
		}
		x, _ := strconv.ParseFloat(p[1]+p[3], 64)
		y, _ := strconv.ParseFloat(q[1]+q[3], 64)
		return math.Abs(x-y) <= 0.02*x+math.Pow10(-len(p[2]))
	})
}

func TestAgrees(t *testing.T) {
	for got, expected := range map[string]bool{
		"3  0.505 (41%) a b": true, "3 0.53 (40%) a": false, "4 0.50 (40%) a": false, "3 0.50 (43%) a": false, "3 0.50 (40%)": false,
	} {
		if agrees("3 0.50 (40%) a …", got) != expected {
			t.Errorf("%q: expected %v", got, expected)
		}
	}
}
