package table

import (
	"fmt"
	"regexp"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/matio/internal/textscan"
)

var (
	// decoratedNumber matches a number with a symbol, such as a currency sign or a bracket, that makes it text.
	decoratedNumber = regexp.MustCompile(`^[\[({<>≤≥~≈=$€£¥−\s"']*[-+]?[.,]?\d[\d.,\s]*([eEdD][-+]?\d+)?[\])}%‰$€£¥*;\s"']*$`)
	// belowDetectionLimit matches what a laboratory writes for a value too small to measure.
	belowDetectionLimit = regexp.MustCompile(`(?i)^(n[./]?[dq]\.?|<.*|[bl]?lo[dq]|b[dq]l|blq|traces?|(not |un|non-?)detect(ed)?|undetermined|below .*)$`)
	// dottedCode matches dates and codes such as 31.12.2024 and 1.1.1.27.
	dottedCode = regexp.MustCompile(`^\d+(\.\d+){2,}$`)
	// numberWithUnit matches a number with a unit.
	numberWithUnit   = regexp.MustCompile(`^([-+]?\d[\d.,]*\s?[\pL°/]{1,5})$`)
	spreadsheetError = regexp.MustCompile(`^#(#+|[A-Z/0]+[!?]|N/A)$`)
)

// findLabels decides which columns label the rows.
func (f *inference) findLabels() error {
	f.excludeStrayColumns()
	if f.options.Labels != nil {
		for _, j := range f.findColumnsWith(roleText) {
			f.roles[j] = roleData // the parser will report the first cell that is not a number
		}
		return nil
	}
	if err := f.checkLongTable(); err != nil {
		return err
	}
	f.promoteLabelColumns()
	data, texts := f.findColumnsWith(roleData), f.findColumnsWith(roleText)
	if len(data) == 0 {
		return nil
	}
	hasLabels := slices.Contains(f.roles, roleLabel)
	for _, j := range texts {
		if err := f.checkText(j, data); err != nil {
			return err
		}
		// A text column after the data becomes the labels only if there are no others, and its cells are mostly distinct.
		if j < data[0] || !hasLabels && j == texts[0] && 2*f.countDistinctTexts(j) > len(f.rows) {
			f.roles[j] = roleLabel
		}
	}
	if f.options.KeepAll {
		return nil
	}
	return f.checkEdgeColumns()
}

// excludeStrayColumns leaves out the mostly empty columns of numbers beyond the last name of the header.
func (f *inference) excludeStrayColumns() {
	for j := len(f.names) - 1; j > 0 && f.names[j] == "" && !f.options.KeepAll; j-- {
		if f.roles[j] == roleData && 2*len(withoutMissing(f.columnValues(j))) < len(f.rows) {
			f.roles[j] = roleStray
		}
	}
}

// checkText returns an error if the text column j may be data, or may be the last label column.
func (f *inference) checkText(j int, data []int) error {
	const maxExamined = 128 // the patterns are slow
	var texts []row
	numbers, quantities, words := 0, 0, f.countDistinctTexts(j)
	for _, r := range f.rows {
		if j >= len(r.cells) {
			continue
		}
		c := r.cells[j]
		if numbers += intmath.Bit(c.isNumber()); c.kind == kindText {
			texts = append(texts, r)
			quantities += intmath.Bit(len(texts) <= maxExamined && isQuantity(c.text, j))
		}
	}
	// A word such as "n.d." may outnumber the numbers of a column. Only the first
	// column is likely to be labels with many numbers among them.
	mixed := numbers > 0 && (words <= 2 && len(texts) > words || j > 0 && 20*numbers > len(texts))
	if len(texts) > 0 && (mixed || 2*quantities > min(len(texts), maxExamined)) {
		return inputerror.Errorf("line %d, %w", texts[0].line, f.newNotNumberError(j, texts[0].cells[j].text, j < data[0]))
	}
	if data[0] < j && j < data[len(data)-1] {
		return inputerror.Errorf("%s holds text, between columns of numbers; {Table.Labels=%d} takes the columns up to it for labels, and {Table.Drop=%d} leaves out this one alone", f.FormatColumn(j), j+1, j+1)
	}
	return nil
}

// isQuantity reports whether text in the given column is more likely a value than a name. In the first column, "10 min"
// is a name.
func isQuantity(text []byte, column int) bool {
	if _, k := (notation{}).parse(text, false); k != kindText {
		return false // a number in quotes
	}
	return decoratedNumber.Match(text) && !dottedCode.Match(text) || column > 0 && numberWithUnit.Match(text) || spreadsheetError.Match(text) || belowDetectionLimit.Match(text)
}

func (l *Layout) newNotNumberError(j int, text []byte, mayBeLabel bool) error {
	hint := inputerror.Errorf("correct it, or read it as missing with {AsMissing=%s}, or leave the column out with {Table.Drop=%d}", quoteArgument(fmt.Sprintf("%.40s", text)), j+1)
	if _, k := (notation{}).parse(text, false); k >= kindNumber {
		hint = inputerror.Errorf("the table's decimal mark is %q: correct it, or give {Table.Decimal}", l.getDecimalMark())
	} else if code := suggestCode(text); code != "" {
		hint = inputerror.Errorf("{AsZero=%s} reads it as 0, and {AsMissing=%[1]s} as missing", code)
	} else if mayBeLabel {
		hint = inputerror.Errorf("correct it, or give {Table.Labels=%d} if the column labels the rows", j+1)
	}
	return fmt.Errorf("%s: %s is not a number; %w", l.FormatColumn(j), textscan.QuoteCell(text), hint)
}
