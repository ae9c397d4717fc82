package parquet

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// pandasMetadata is what pandas records in a Parquet file beyond the types of its columns.
type pandasMetadata struct {
	indexNames []string
	rangeIndex *pandasRange
	types      map[string]string // NumPy's type of each column, or "categorical"
}

// pandasRange is an index that has no column in the file.
type pandasRange struct {
	Name        string
	Start, Step int
}

// readPandasMetadata parses pandas' metadata. If that fails, an index is read as an ordinary column.
func readPandasMetadata(file *parquet.File) pandasMetadata {
	var stored struct {
		Index   []json.RawMessage `json:"index_columns"`
		Columns []struct {
			Name       string `json:"field_name"`
			PandasType string `json:"pandas_type"`
			NumPyType  string `json:"numpy_type"`
		}
	}
	if text, ok := file.Lookup("pandas"); ok {
		_ = json.Unmarshal([]byte(text), &stored)
	}
	m := pandasMetadata{types: map[string]string{}}
	for _, index := range stored.Index {
		var name string
		var r pandasRange
		if json.Unmarshal(index, &name) == nil {
			m.indexNames = append(m.indexNames, name)
		} else if json.Unmarshal(index, &r) == nil && r != (pandasRange{Step: 1}) {
			m.rangeIndex = &r
		}
	}
	for _, c := range stored.Columns {
		if m.types[c.Name] = c.NumPyType; c.PandasType == "categorical" {
			m.types[c.Name] = c.PandasType
		}
	}
	return m
}

// applyType marks as labels the periods, durations and categories that pandas stores as integers.
func (m pandasMetadata) applyType(c column) column {
	kind := m.types[c.Name()]
	frequency, isPeriod := strings.CutPrefix(kind, "period[")
	if !c.isNumeric || !isPeriod && kind != "categorical" && !strings.HasPrefix(kind, "timedelta") {
		return c
	}
	c.isNumeric, c.isLabel = false, true
	if isPeriod && c.Type().Kind() == parquet.Int64 {
		c.toText = func(v parquet.Value) string { return formatPeriod(strings.TrimSuffix(frequency, "]"), int(v.Int64())) }
	}
	return c
}

// formatPeriod formats a period as pandas does. ordinal counts periods since the start of 1970.
func formatPeriod(frequency string, ordinal int) string {
	epoch := time.Unix(0, 0).UTC()
	switch frequency {
	case "Y-DEC", "A-DEC":
		return epoch.AddDate(ordinal, 0, 0).Format("2006")
	case "Q-DEC":
		start := epoch.AddDate(0, 3*ordinal, 0)
		return fmt.Sprintf("%dQ%d", start.Year(), start.Month()/3+1)
	case "M":
		return epoch.AddDate(0, ordinal, 0).Format("2006-01")
	case "D":
		return epoch.AddDate(0, 0, ordinal).Format(time.DateOnly)
	}
	return fmt.Sprint(ordinal)
}
