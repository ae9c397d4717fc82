package source

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"betanmf/internal/optionname"
)

// The names of inputs that are not files.
const (
	StandardInput = "-"
	DatasetPrefix = "dataset:"
)

// KeyFlag is the prefix under which Source.Flags records the key of an auxiliary file.
const KeyFlag = "--key="

// RecordKey returns the Source.Flags of a file that was named as FILE:KEY. key may be empty.
func RecordKey(key string) []string {
	if key == "" {
		return []string{}
	}
	return []string{KeyFlag + key}
}

// SplitKey splits FILE:KEY after the longest prefix that names an existing file. The key may contain colons.
func SplitKey(text string) (name, key string) {
	if _, err := os.Stat(text); err == nil || strings.HasPrefix(text, DatasetPrefix) {
		return text, ""
	}
	for colon := strings.LastIndexByte(text, ':'); colon > 0; colon = strings.LastIndexByte(text[:colon], ':') {
		if _, err := os.Stat(text[:colon]); err == nil && filepath.VolumeName(text) != text[:colon+1] {
			return text[:colon], text[colon+1:]
		}
	}
	return text, ""
}

// ListPaths returns the file paths that the given input names refer to.
func ListPaths(names ...string) (paths []string) {
	for _, name := range names {
		switch {
		case name == StandardInput:
			paths = append(paths, "/dev/stdin") // a link to a redirected file, where the system has one
		case name != "" && !strings.HasPrefix(name, DatasetPrefix):
			name, _ = SplitKey(name)
			paths = append(paths, name)
		}
	}
	return paths
}

// GetDefaultDirectory returns STEM.COMMAND, where STEM is the input's base name without its extensions.
func GetDefaultDirectory(name, command string) string {
	if name == StandardInput {
		name = "stdin"
	} else if base := filepath.Base(name); base == "." || base == ".." {
		name, _ = filepath.Abs(name) // a 10x directory
	}
	stem := filepath.Base(strings.TrimPrefix(name, DatasetPrefix))
	if ext := filepath.Ext(stem); slices.Contains([]string{".gz", ".zst", ".zstd", ".bz2"}, strings.ToLower(ext)) {
		stem = strings.TrimSuffix(stem, ext)
	}
	return cmp.Or(strings.TrimSuffix(stem, filepath.Ext(stem)), stem) + "." + command
}

// IsOutputDirectory reports whether name is a directory with a run.json.
func IsOutputDirectory(name string) bool {
	_, err := os.Stat(filepath.Join(name, "run.json"))
	return err == nil
}

// ResolveDirectoryName returns a path of dir that ends in its own name, so that a suffix names a sibling.
func ResolveDirectoryName(dir string) string {
	if dir = filepath.Clean(dir); dir == "." || filepath.Base(dir) == ".." {
		dir, _ = filepath.Abs(dir) // if Abs fails, dir cannot be read either
	}
	return dir
}

// shellWord matches text that needs no quoting in a shell.
var shellWord = regexp.MustCompile(`^[\pL\pN_./:@%+=,-]+$`)

// FormatResumeCommand returns the options that resume a command's work in dir.
func FormatResumeCommand(command, dir, input string) string {
	if !shellWord.MatchString(dir) {
		dir = "'" + strings.ReplaceAll(dir, "'", `'\''`) + "'"
	}
	text := optionname.Sprintf("{Command=%s} {Resume=%s}", command, dir)
	if input == StandardInput {
		text += optionname.Expand(" {Input=-}")
	}
	return text
}
