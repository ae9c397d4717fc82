package cli

import (
	"embed"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"betanmf/datasets"
	"betanmf/internal/app/experiments"
	"betanmf/internal/inputerror"
)

//go:embed completions/*/*
var completionScripts embed.FS

var completionScriptNames = map[string]string{"bash": "betanmf", "zsh": "_betanmf", "fish": "betanmf.fish", "powershell": "betanmf.ps1"}

func newCompletionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes commands, flags and their values in a shell",
		UsageText: "betanmf completion bash|zsh|fish|powershell",
		Description: "bash, zsh:   eval \"$(betanmf completion bash)\"; in zsh, after compinit\n" +
			"fish:        betanmf completion fish | source\n" +
			"PowerShell:  betanmf completion powershell | Out-String | Invoke-Expression",
		Action: func(c *cli.Context) error {
			shell := strings.ToLower(c.Args().First())
			script, err := completionScripts.ReadFile("completions/" + shell + "/" + completionScriptNames[shell])
			if err != nil || c.NArg() != 1 {
				return inputerror.Errorf("name one shell; the usage is: %s", c.Command.UsageText)
			}
			printf(c.App.Writer, "%s", script)
			return nil
		},
	}
}

// The scripts run "betanmf __complete WORD... :PART", where PART is the word at the cursor. The colon keeps the shell from dropping an
// empty word. The response has a line for each candidate, with any description after a tab, or the line anyFile. The completion flag
// of urfave/cli is not used: it comes last, where it can be parsed as a value or an operand, which runs the command.
const (
	completeRequest = "__complete"
	anyFile         = ":files"
)

const (
	betaKeywords   = "frobenius kl is"
	solverKeywords = "hals momentum mu heuristic me mue"
)

// flagKeywords has the valid keywords of each flag. The flags in listFlags take several, separated by commas.
var (
	flagKeywords = map[string]string{
		"align": "label position intersection", "absent": "zero missing", "band-axis": "first last",
		"beta": betaKeywords, "betas": betaKeywords, "solver": "auto " + solverKeywords, "solvers": "all " + solverKeywords,
		"init": "random nndsvd nndsvda nndsvdar spa", "samples": "rows columns", "zeros": "keep floor missing", "negatives": "refuse clip",
		"normalize": "sample-sum feature-sum row-sum column-sum unit-variance tf-idf log1p",
		"precision": "f32 f64", "device": "auto cpu gpu", "storage": "auto dense sell", "format": "csv tsv npy",
		"complex": "magnitude power", "spectrogram": "magnitude power", "delimiter": "comma semicolon tab space", "decimal": "point comma",
		"order": "c f", "dtype": "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64",
		"variant": "coupled decoupled", "method": "bicgstab cg", "by": "components weights parts",
	}
	listFlags = []string{"betas", "solvers", "normalize"}
)

// printCompletions answers a request of a completion script. It inspects the commands, and runs none.
func printCompletions(w io.Writer, words []string) int {
	if len(words) == 0 {
		return exitBadInput
	}
	last := len(words) - 1
	part := strings.TrimPrefix(words[last], ":")
	for _, line := range listCandidates(new(process).newApp(nil, nil, nil), words[:last], part) {
		if line == anyFile || strings.HasPrefix(line, part) {
			printf(w, "%s\n", line)
		}
	}
	return exitDone
}

// listCandidates returns the completions of part, given the words before it.
func listCandidates(app *cli.App, before []string, part string) (lines []string) {
	if len(before) == 0 || len(before) == 1 && before[0] == "help" {
		if strings.HasPrefix(part, "-") {
			return listFlagCandidates(cli.HelpFlag, cli.VersionFlag)
		}
		for _, c := range app.Commands {
			lines = append(lines, c.Name+"\t"+c.Usage)
		}
		return lines
	}
	command, previous := app.Command(before[0]), before[len(before)-1]
	if command == nil {
		return nil
	}
	if !slices.Contains(before, "--") {
		if f := findFlag(command.Flags, strings.TrimLeft(previous, "-")); f != nil && f.TakesValue() && previous[0] == '-' {
			return listValueCandidates(f, "", part)
		}
		if strings.HasPrefix(part, "-") {
			name, value, hasValue := strings.Cut(part, "=")
			if f := findFlag(command.Flags, strings.TrimLeft(name, "-")); f != nil && hasValue {
				return listValueCandidates(f, name+"=", value)
			}
			return listFlagCandidates(append(command.Flags, cli.HelpFlag)...)
		}
	}
	switch command.Name {
	case "devices":
	case "completion":
		lines = slices.Sorted(maps.Keys(completionScriptNames))
	case experiments.Command:
		lines = []string{"all"}
		for _, e := range experiments.All() {
			lines = append(lines, e.Name)
		}
	case "datasets":
		if lines = listDatasetCandidates(""); len(before) == 1 {
			lines = append(lines, "generate", "fetch")
		}
	default:
		if lines = []string{anyFile}; strings.HasPrefix(part, "dataset:") {
			lines = listDatasetCandidates("dataset:")
		}
	}
	return lines
}

func listFlagCandidates(flags ...cli.Flag) (lines []string) {
	for _, f := range flags {
		for _, name := range f.Names() {
			lines = append(lines, formatFlag(name)+"\t"+strings.ReplaceAll(f.(cli.DocGenerationFlag).GetUsage(), "`", ""))
		}
	}
	return lines
}

// listValueCandidates returns the values of a flag, each with the given prefix.
func listValueCandidates(f cli.DocGenerationFlag, prefix, part string) (lines []string) {
	if strings.Contains(f.GetUsage(), "`FILE`") || strings.Contains(f.GetUsage(), "`DIR`") {
		return []string{anyFile}
	}
	name := getFlagName(f)
	if slices.Contains(listFlags, name) {
		prefix += part[:strings.LastIndex(part, ",")+1]
	}
	for value := range strings.FieldsSeq(flagKeywords[name]) {
		lines = append(lines, prefix+value)
	}
	return lines
}

func listDatasetCandidates(prefix string) (lines []string) {
	for _, d := range datasets.All() {
		lines = append(lines, prefix+d.Name+"\t"+d.Description)
	}
	return lines
}
