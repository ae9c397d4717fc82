package cli

import (
	"regexp"
	"strings"

	"betanmf/internal/optionname"
)

func init() { optionname.SetFormatter(formatOptionAsFlag) }

// irregularFlags has the flags that cannot be derived from the name of their field. A key is a field, or a field and a value.
var irregularFlags = map[string]string{
	"K": "-k", "Ranks": "-k", "Output": "-o", "Input": "INPUT", "Input=-": "-", "Command": "betanmf", "Raw": "--shape", "CheckpointInterval": "--checkpoint", "ColLabels": "--column-labels", "DropRows": "--drop-row",
	"SmoothW.Lambda": "--smooth-w", "SmoothH.Lambda": "--smooth-h", "SmoothW.Graph": "--graph-w", "SmoothH.Graph": "--graph-h", "Power": "--spectrogram", "ColumnMajor": "--order", "Rows": "--shape", "ClipNegatives": "--negatives",
	"Header=true": "--header", "Header=false": "--no-header", "ShortHeader=true": "--short-header", "ShortHeader=false": "--short-header=false", "KeepAll=true": "--keep-all", "KeepAll=false": "--keep-all=false",
	"ClipNegatives=true": "--negatives clip", "Transpose=%t": "--transpose=%t",
}

// wordStart matches the start of each word of a field's name but the first.
var wordStart = regexp.MustCompile(`([a-z0-9]|GPU)([A-Z])`)

// formatOptionAsFlag is the optionname.Formatter of the command line.
func formatOptionAsFlag(field, value string) string {
	for irregularFlags[field] == "" && strings.Contains(field, ".") {
		_, field, _ = strings.Cut(field, ".")
	}
	if flag, found := irregularFlags[field+"="+value]; found {
		return flag
	}
	flag, found := irregularFlags[field]
	if !found {
		flag = "--" + strings.ToLower(wordStart.ReplaceAllString(field, "$1-$2"))
	}
	return strings.TrimSpace(flag + " " + value)
}
