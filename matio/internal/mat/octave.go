package mat

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/matio/internal/core"
	"betanmf/matio/internal/mtx"
	"betanmf/matio/internal/table"
	"betanmf/matio/internal/textscan"
)

// octaveVariable is a variable of the text format that Octave saves by default.
type octaveVariable struct {
	fields     map[string]string // from the lines such as "# rows: 3"
	start, end int64             // the byte range of its numbers
}

// ReadOctave reads a full or sparse matrix of Octave's text format.
func ReadOctave(ctx context.Context, src *core.Source, o core.Options) (*core.Result, error) {
	file, err := src.ReaderAt()
	if err != nil {
		return nil, err
	}
	variables, err := listOctaveVariables(file)
	if err != nil {
		return nil, err
	}
	var items []core.Item
	for _, v := range variables {
		rows, errRows := strconv.Atoi(v.fields["rows"])
		cols, errCols := strconv.Atoi(v.fields["columns"])
		kind, body := strings.TrimPrefix(v.fields["type"], "global "), io.NewSectionReader(file, v.start, v.end-v.start)
		it := core.NewNumericItem(v.fields["name"], []int{rows, cols}, func() (*core.Result, error) { return v.read(ctx, body, rows, cols, o) })
		if errRows != nil || errCols != nil || !strings.HasSuffix(kind, "matrix") || strings.Contains(kind, "complex") || strings.Contains(kind, "diagonal") {
			it.UnreadableKind = fmt.Sprintf("of type %.40q, which needs save -v7", kind)
		}
		items = append(items, it)
	}
	return core.ReadChosen(items, o.SelectKey(items), "Octave", "variable")
}

func listOctaveVariables(file *io.SectionReader) (variables []*octaveVariable, err error) {
	lines := &textscan.LineReader{Source: io.NewSectionReader(file, 0, file.Size())}
	for lines.Scan() {
		field, isField := bytes.CutPrefix(lines.Line, []byte("# "))
		key, value, _ := bytes.Cut(field, []byte(": "))
		if isField && string(key) == "name" {
			variables = append(variables, &octaveVariable{fields: map[string]string{}})
		}
		if len(variables) == 0 {
			continue
		}
		v := variables[len(variables)-1]
		if v.end = lines.Offset; isField {
			v.fields[string(key)], v.start = string(value), lines.Offset
		}
	}
	return variables, lines.Err
}

func (v *octaveVariable) read(ctx context.Context, body *io.SectionReader, rows, cols int, o core.Options) (*core.Result, error) {

	if strings.Contains(v.fields["type"], "sparse") {
		banner := fmt.Sprintf("%%%%MatrixMarket matrix coordinate real general\n%d %d %s\n", rows, cols, v.fields["nnz"])
		in, err := mtx.ReadText(ctx, io.MultiReader(strings.NewReader(banner), body), int64(len(banner))+body.Size(), o)
		if err != nil {
			return nil, err
		}
		in.Description = ""
		in.DescribeAsSparse("sparse")
		return in, nil
	}
	o.Table = core.TableOptions{Header: new(false), Labels: new(0), Delimiter: ' ', Decimal: '.', KeepAll: true}
	in, err := table.ReadText(ctx, body, body.Size(), o, false)
	if err != nil {
		return nil, err
	}
	if m, n := in.Dims(); m != rows || n != cols {
		return nil, inputerror.Errorf("it is %d×%d, and should be %d×%d: the file is truncated or corrupt", m, n, rows, cols)
	}
	return &core.Result{X: in.X, Description: "dense"}, nil
}
