package cli

import (
	"regexp"
	"strings"
	"testing"
)

// getCompletions returns the candidates at the end of a line, without their descriptions.
func getCompletions(line string) string {
	words := strings.Split(line, " ")
	words[len(words)-1] = ":" + words[len(words)-1]
	var out strings.Builder
	printCompletions(&out, words)
	return strings.Join(strings.Fields(regexp.MustCompile("\t.*").ReplaceAllString(out.String(), "")), " ")
}

func TestCompletionListsCandidatesAndRunsNothing(t *testing.T) {
	enterTempDirectory(t, rankTwo)
	for line, expected := range map[string]string{
		"fi": "fit", "help tr": "transform", "--v": "--version", "nothing ": "", "devices ": "", "completion z": "zsh",
		"fit x.csv --alp": "--alpha-w --alpha-h", "fit x.csv -k": "-k", "solve --va": "--variant", "fit --va": "",
		"fit x.csv --beta ": "frobenius kl is", "fit --beta=k": "--beta=kl", "fit --normalize tf-idf,l": "tf-idf,log1p", "fit -k ": "",
		"fit x.csv -k 2 ": anyFile, "fit --force ": anyFile, "fit beta ": anyFile, "fit -o ": anyFile, "fit --weights=": anyFile, "fit -- --b": anyFile,
		"fit dataset:swimmer-": "dataset:swimmer-gillis", "datasets fe": "fetch", "datasets fetch fe": "", "reproduce al": "all",
	} {
		if got := getCompletions(line); got != expected {
			t.Errorf("%q is completed by %q, expected %q", line, got, expected)
		}
	}
	assertNothingWritten(t)
}

func TestCompletedValuesMatchTheHelp(t *testing.T) {
	lists := regexp.MustCompile(`: [a-z]\w*(, [a-z]\w*)* or \w+$`)
	for _, c := range new(process).newApp(nil, nil, nil).Commands {
		for _, f := range c.Flags {
			name := f.Names()[0]
			usage := findFlag(c.Flags, name).GetUsage()
			values := strings.Fields(flagKeywords[name])
			if name != "dtype" && name != "solvers" { // their help has examples
				assertContains(t, usage, values...)
			}
			assertContains(t, ": or "+flagKeywords[name], strings.Fields(strings.ReplaceAll(lists.FindString(usage), ",", ""))...)
		}
	}
}

func TestCompletionPrintsEachScript(t *testing.T) {
	for shell, name := range completionScriptNames {
		assertContains(t, expectExit(t, exitDone, "completion "+shell).stdout, readFile(t, "completions/"+shell+"/"+name))
	}
	for _, line := range []string{"completion", "completion csh", "completion bash zsh"} {
		expectExit(t, exitBadInput, line, "name one shell")
	}
}
