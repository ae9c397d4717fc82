// Package tenx reads the matrix directories of 10x Genomics' Cell Ranger.
package tenx

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/mtx"
	"betanmf/matio/internal/table"
	"betanmf/matrix"
)

// fileNamePattern matches Cell Ranger's file names, with an optional prefix such as GEO adds.
var fileNamePattern = regexp.MustCompile(`^([^.].*?)??[._-]?(matrix\.mtx|(?:features|genes|barcodes)\.tsv)(\.gz|\.zst|\.bz2)?$`)

// fileSet holds the paths of a matrix and its labels.
type fileSet struct{ matrix, features, barcodes string }

// findFileSets returns the sets in dir by prefix. If it has none, it returns those up to depth directories below, such
// as one for each genome.
func findFileSets(dir string, depth int) (map[string]fileSet, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, inputerror.Errorf("%w", err)
	}
	sets := map[string]fileSet{}
	for _, e := range slices.Backward(entries) { // in reverse, so that an uncompressed file replaces its compressed copy
		parts := fileNamePattern.FindStringSubmatch(e.Name())
		if parts == nil {
			continue
		}
		set := sets[parts[1]]
		*map[byte]*string{'m': &set.matrix, 'f': &set.features, 'g': &set.features, 'b': &set.barcodes}[parts[2][0]] = filepath.Join(dir, e.Name())
		sets[parts[1]] = set
	}
	if maps.DeleteFunc(sets, func(_ string, s fileSet) bool { return s.matrix == "" }); len(sets) > 0 || depth == 0 {
		return sets, nil
	}
	for _, e := range sliceutil.Filter(entries, os.DirEntry.IsDir) {
		inner, _ := findFileSets(filepath.Join(dir, e.Name()), depth-1) // skip a directory that cannot be listed
		for name, set := range inner {
			sets[strings.TrimSuffix(e.Name()+"/"+name, "/")] = set
		}
	}
	return sets, nil
}

// ReadDirectory reads a directory that Cell Ranger wrote.
func ReadDirectory(ctx context.Context, dir string, o core.Options) (*core.Result, error) {
	sets, err := findFileSets(dir, 1)
	if err != nil {
		return nil, err
	}
	if len(sets) == 0 {
		return nil, inputerror.Errorf("this is a directory, and it has no matrix.mtx as a 10x directory has; name the file in it that holds the matrix")
	}
	if err := o.CheckApplicable("10x", true, false); err != nil {
		return nil, err
	}
	items := sliceutil.Map(slices.Sorted(maps.Keys(sets)), func(name string) core.Item { return core.Item{Name: name} })
	chosen, featureType := items[0], o.Key
	// With several sets, the key is SET or SET:TYPE.
	setName, setType, _ := strings.Cut(o.SelectKey(items), ":")
	if _, named := sets[setName]; named && setName != "" || len(sets) > 1 {
		if chosen, err = core.ChooseItem(items, setName, "10x matrix"); err != nil {
			return nil, err
		}
		featureType = setType
	}
	if _, defaultType, hasType := strings.Cut(o.DefaultKey, ":"); hasType {
		o.DefaultKey = defaultType
	}
	o.Key = ""
	in, err := sets[chosen.Name].read(ctx, featureType, o)
	if err == nil && chosen.Name != "" {
		in.Description += fmt.Sprintf("; from %q", chosen.Name)
	}
	return in, err
}

func (s fileSet) read(ctx context.Context, featureType string, o core.Options) (*core.Result, error) {
	if s.features == "" || s.barcodes == "" {
		return nil, inputerror.Errorf("%s needs features.tsv (or genes.tsv) and barcodes.tsv beside it; to read it without labels, name the file itself", filepath.Base(s.matrix))
	}
	var files [3]*core.Result
	var features, barcodes [][]string
	readLabels := func(columns *[][]string, count int) func(*core.Source) (*core.Result, error) {
		return func(src *core.Source) (_ *core.Result, err error) {
			*columns, err = table.ReadColumns(src, count)
			return new(core.Result), err
		}
	}
	paths := [3]string{s.matrix, s.features, s.barcodes}
	readers := [3]func(*core.Source) (*core.Result, error){func(src *core.Source) (*core.Result, error) { return mtx.Read(ctx, src, o) }, readLabels(&features, 3), readLabels(&barcodes, 1)}
	var errs [3]error
	parallel.For(o.Threads, len(paths), func(i int) { files[i], errs[i] = readDirectoryFile(ctx, paths[i], readers[i]) })
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	in := files[0]
	if in.Complex != nil {
		return in, nil
	}
	rows, cols := in.Dims()
	isTransposed := rows != cols && rows == len(barcodes[0]) && cols == len(features[0])
	if isTransposed {
		in.X = matrix.TransposeInPlace(in.X, o.Threads)
	} else if rows != len(features[0]) || cols != len(barcodes[0]) {
		return nil, inputerror.Errorf("%s is %d×%d, but %s lists %d features and %s lists %d barcodes; they come from different runs, or a list has a header",
			filepath.Base(s.matrix), rows, cols, filepath.Base(s.features), len(features[0]), filepath.Base(s.barcodes), len(barcodes[0]))
	}
	for i, name := range features[1] {
		if name != "" {
			features[0][i] = name
		}
	}
	in, err := LabelFeatures(in, features[0], features[2], barcodes[0], featureType, o.DefaultKey)
	if err != nil {
		return nil, err
	}
	if isTransposed {
		in.X = matrix.TransposeInPlace(in.X, o.Threads)
		in.SamplesInColumns, in.Description = false, strings.Replace(in.Description, "features by cells", "transposed to cells by features", 1)
	}
	in.Format, in.Description = "10x", "10x directory, "+in.Description
	hashes := xxh3.New()
	for _, file := range files {
		_, _ = hashes.WriteString(file.Hash)
		in.Bytes += file.Bytes
	}
	in.Hash = core.FormatHash(hashes)
	return in, nil
}

// readDirectoryFile calls read with the content of the file at path. Its errors begin with the file's name.
func readDirectoryFile(ctx context.Context, path string, read func(*core.Source) (*core.Result, error)) (*core.Result, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, inputerror.Errorf("%w", err)
	}
	defer f.Close() //nolint:errcheck // only read
	in, err := core.ReadSource(ctx, f, core.Options{}, read)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(path), err)
	}
	return in, nil
}

// The feature type that is read by default, and the key that keeps every type.
const (
	geneExpression  = "Gene Expression"
	allFeatureTypes = "all"
)

// LabelFeatures labels a matrix of features by cells, and keeps one type of feature. That is featureType if it is set,
// or else defaultType if the file has it, or else gene expression.
func LabelFeatures(in *core.Result, names, types, barcodes []string, featureType, defaultType string) (*core.Result, error) {
	x := in.X
	matrix.SetLabels(x, names, barcodes)
	rowsOf := map[string][]int{}
	for i, t := range types {
		if t != "" {
			rowsOf[t] = append(rowsOf[t], i)
		}
	}
	items := sliceutil.Map(slices.Sorted(maps.Keys(rowsOf)), func(t string) core.Item { return core.Item{Name: t, Shape: []int{len(rowsOf[t]), len(barcodes)}} })
	for _, fallback := range []string{defaultType, geneExpression} {
		if featureType == "" && (rowsOf[fallback] != nil || fallback == allFeatureTypes) {
			featureType = fallback
		}
	}
	in = &core.Result{Description: "features by cells", SamplesInColumns: true}
	if featureType != allFeatureTypes && (featureType != "" || len(items) > 1) {
		if _, err := core.ChooseItem(items, featureType, "feature type"); err != nil {
			return nil, err
		}
		if others := sliceutil.Filter(items, func(it core.Item) bool { return it.Name != featureType }); len(others) > 0 {
			x = matrix.Keep(x, rowsOf[featureType], nil)
			in.AddNotice("read the features of type %q, and left out %s ({Key} picks a type, or %s)", featureType, core.FormatItems(others), allFeatureTypes)
		}
	}
	in.X = x
	if _, isSparse := x.(*matrix.Sparse); isSparse {
		in.Description += ", " + in.FormatDensity()
	}
	return in, nil
}
