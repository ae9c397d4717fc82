package cli

import (
	"errors"
	"go/scanner"
	"go/token"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"betanmf/internal/optionname"
	"betanmf/nmf"
	"betanmf/pipeline"
)

// listLibraryStrings returns the string literals of each file that is neither a test nor part of a front end.
func listLibraryStrings(t *testing.T) map[string][]string {
	t.Helper()
	literals := map[string][]string{}
	root, _ := filepath.Abs("../../..")
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"cli", "experiments", "bench", "build", "_gen", "clustertest", ".git"}, entry.Name()) && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(root, path))
		var s scanner.Scanner
		s.Init(token.NewFileSet().AddFile(path, -1, len(text)), text, nil, 0)
		for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
			if kind == token.STRING {
				literals[path] = append(literals[path], literal)
			}
		}
		return err
	})
	if err != nil || len(literals) < 100 {
		t.Fatalf("scanned %d files: %v", len(literals), err)
	}
	return literals
}

func TestLibraryMessagesNameOptionsByPlaceholder(t *testing.T) {
	commands := new(process).newApp(nil, io.Discard, io.Discard).Commands
	isFlag := func(words string) bool {
		name := strings.TrimLeft(regexp.MustCompile(`^[^ =]*`).FindString(words), "-")
		return slices.Contains([]string{"INPUT", "betanmf", ""}, name) || slices.ContainsFunc(commands, func(c *cli.Command) bool { return findFlag(c.Flags, name) != nil })
	}
	flagInSentence := regexp.MustCompile(`[" ](--[a-z0-9-]+) `)
	for path, literals := range listLibraryStrings(t) {
		for _, literal := range literals {
			for _, placeholder := range optionname.Placeholder.FindAllString(literal, -1) {
				if words := optionname.Expand(placeholder); !isFlag(words) {
					t.Errorf("%s: %s becomes %q, which is no flag", path, placeholder, words)
				}
			}
			if groups := flagInSentence.FindStringSubmatch(literal); groups != nil && isFlag(groups[1]) {
				t.Errorf("%s: %s names the flag %s; use a placeholder", path, literal, groups[1])
			}
		}
	}
}

// A flag that is not a setting would be parsed and then ignored.
func TestEveryFlagOfAPipelineCommandIsASetting(t *testing.T) {
	app := new(process).newApp(nil, io.Discard, io.Discard)
	for _, command := range []pipeline.Command{pipeline.Fit, pipeline.Transform, pipeline.Compare, pipeline.Rank} {
		for _, flag := range app.Command(string(command)).Flags {
			name := flag.Names()[0]
			if !command.Accepts(name) && name != "quiet" && name != "json" {
				t.Errorf("%s --%s is not a setting", command, name)
			}
			config := pipeline.Config{Command: command}
			if option, found := errors.AsType[*nmf.OptionError](config.Set(name, "??")); found && name != "no-header" && optionname.Format(option.Field) != formatFlag(name) {
				t.Errorf("an error of %s --%s names %s", command, name, optionname.Format(option.Field))
			}
		}
	}
}
