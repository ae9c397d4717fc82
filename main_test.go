package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestImportsFollowTheArchitecture(t *testing.T) {
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var rising []string
	for _, row := range slices.Backward(regexp.MustCompile("(?m)^\\| `([a-z0-9/`, ]+)` \\|").FindAllStringSubmatch(string(page), -1)) {
		rising = append(rising, strings.Split(row[1], "`, `")...)
	}
	// A package's own internal directory counts as a part of it.
	height := func(path string) int {
		name, _, _ := strings.Cut(strings.TrimPrefix(path, "betanmf/"), "/internal/")
		return slices.Index(rising, name)
	}
	list, err := exec.CommandContext(t.Context(), "go", "list", "-e", "-deps", "-tags", "cuda,mpi", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./internal/app/cli").Output()
	if err != nil {
		t.Fatal(err)
	}
	seen := 0
	for line := range strings.Lines(string(list)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool { return !strings.HasPrefix(path, "betanmf/") })
		if len(paths) == 0 {
			continue
		}
		if seen++; height(paths[0]) < 0 {
			t.Errorf("the table lacks %s", paths[0])
		}
		for _, path := range paths[1:] {
			if height(path) > height(paths[0]) {
				t.Errorf("%s imports %s, which is above it", paths[0], path)
			}
		}
	}
	if seen < len(rising) {
		t.Errorf("the table has %d packages, and the command %d", len(rising), seen)
	}
}
