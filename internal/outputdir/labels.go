package outputdir

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"unicode/utf8"

	"betanmf/internal/memory"
)

const labelsFile = "labels.json"

// labelLists is labels.json.
type labelLists struct {
	Rows       labels `json:"rows"`
	Columns    labels `json:"columns"`
	Components labels `json:"components"`
}

// labels is a list of strings that survives JSON byte for byte. A label that is not valid UTF-8 is encoded as a wrappedLabel.
type labels []string

type wrappedLabel struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSONTo implements json.MarshalerTo.
func (l labels) MarshalJSONTo(e *jsontext.Encoder) error {
	if len(l) == 0 {
		return e.WriteToken(jsontext.Null)
	}
	err := e.WriteToken(jsontext.BeginArray)
	for i := 0; i < len(l) && err == nil; i++ {
		if utf8.ValidString(l[i]) {
			err = e.WriteToken(jsontext.String(l[i]))
		} else {
			err = json.MarshalEncode(e, wrappedLabel{[]byte(l[i])})
		}
	}
	return cmp.Or(err, e.WriteToken(jsontext.EndArray))
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *labels) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if token, err := d.ReadToken(); err != nil || token.Kind() == 'n' {
		return err
	} else if token.Kind() != '[' {
		return fmt.Errorf("the labels are a %v, and should be a list", token.Kind())
	}
	var meter memory.Meter
	for d.PeekKind() != ']' {
		var label string
		var wrapped wrappedLabel
		destination := any(&label)
		if d.PeekKind() == '{' {
			destination = &wrapped
		}
		if err := cmp.Or(json.UnmarshalDecode(d, destination), meter.Add(len(label), "labels")); err != nil {
			return err
		}
		*l = append(*l, label+string(wrapped.Base64))
	}
	_, err := d.ReadToken()
	return err
}

// newStreamingJSONWriter is asJSON for a value with labels. It does not buffer the whole text.
func newStreamingJSONWriter(v any) fileWriter {
	return func(w io.Writer) error {
		return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.WithIndent("  ")), v, json.FormatNilSliceAsNull(true))
	}
}
