package matio

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"betanmf/internal/inputerror"
	"betanmf/internal/sliceutil"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/npy"
	"betanmf/matio/internal/xlsx"
)

// readZIP reads a ZIP archive as a workbook, a .npz file or a plain archive, according to its members.
func readZIP(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	file, err := src.ReaderAt()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, file.Size())
	if archive == nil { // any other error concerns insecure names, which are never used as paths
		return nil, core.NewCorruptFileError("ZIP data", err)
	}
	members := sliceutil.Filter(archive.File, func(f *zip.File) bool {
		return !f.FileInfo().IsDir() && !strings.HasPrefix(f.Name, "__MACOSX/") && path.Base(f.Name) != ".DS_Store"
	})
	for _, f := range members {
		if f.CompressedSize64 > uint64(file.Size()) || f.UncompressedSize64 > core.DeflateRatio*f.CompressedSize64 {
			return nil, inputerror.Errorf("%.60q claims %d bytes, more than the archive can hold: the file is truncated or corrupt", f.Name, f.UncompressedSize64)
		}
	}
	has := func(suffix string) bool {
		return slices.ContainsFunc(members, func(f *zip.File) bool { return strings.HasSuffix(strings.ToLower(f.Name), suffix) })
	}
	switch {
	case has("workbook.xml"):
		return xlsx.Read(ctx, file, members, o)
	case has("workbook.bin"), has("mimetype"):
		return nil, inputerror.Errorf("this is an .xlsb or OpenDocument file, which betanmf cannot read; save it as .xlsx or CSV")
	case len(members) > 0 && !slices.ContainsFunc(members, func(f *zip.File) bool { return !strings.HasSuffix(f.Name, ".npy") }):
		return npy.ReadArchive(ctx, file, members, o)
	case src.IsArchiveMember:
		return nil, inputerror.Errorf("this is an archive within an archive; unpack it")
	}
	return readMember(ctx, members, o)
}

// readMember reads one file of a plain archive.
func readMember(ctx context.Context, members []*zip.File, o core.Options) (*core.Result, error) {
	var items []core.Item
	key := ""
	if len(members) > 1 || len(members) == 1 && members[0].Name == o.Key {
		key, o.Key = o.Key, ""
	}
	for _, f := range members {
		items = append(items, core.Item{Name: f.Name, Read: func() (*core.Result, error) {
			r, err := core.OpenMember(f)
			if err != nil {
				return nil, err
			}
			return readAny(ctx, r, o, true)
		}})
	}
	return core.ReadChosen(items, cmp.Or(key, core.Options{DefaultKey: o.DefaultKey}.SelectKey(items)), "zipped", "file")
}
