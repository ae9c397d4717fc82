package table

import (
	"regexp"
	"strings"
	"unicode"
)

// This file has the patterns of row and column names. A name alone never decides: the rules in edge_columns.go, long.go
// and summaries.go also test the values.

const keyWords = `name|key|code|no|number|row|item|gene|entrez.*|probe|feature|sample|subject|patient|participant|user|cell|doc|document|site|station|country|zip|fips|(subject|patient|sample|case)_(no|nr|number)|` +
	`year|month|week|day|date|time|timestamp|datetime|epoch|hour|minute|second|rep|replicate|visit|run|plate|frame|scan|channel|pixel|` +
	`wavelength|wavenumber|lambda|frequency|freq|m/?z|raman_shift|rt|retention_time|ppm|2_?theta`

var (
	// idName matches the names of columns that are never data. It takes the name as it is written.
	idName = regexp.MustCompile(`^((?i:id|idx|index|unnamed: \d+|row\.?names?|no\.|nr\.?|#|.*[ _.-]id|entrez.*|(gene|sample|user|cell|patient|subject|item|movie|probe|tax|pm)id)|.*[a-z]I[dD])$`)

	// The other patterns take the result of normalizeName.

	// keyName matches the names of columns that identify the rows, if they come first.
	keyName = regexp.MustCompile(`^(` + keyWords + `)s?$`)
	// cornerName matches the names of columns of text labels.
	cornerName = regexp.MustCompile(`^(.*_)?(` + keyWords + `|symbol|accession|protein|peptide|transcript|metabolite|compound|analyte|element|otu|asv|taxon|taxa|species|genus|` +
		`term|word|type|region|state|city|location|product|customer|label|group|category|variable|barcode|mutation|specimen)s?$`)
	// peakName matches the names of the coordinates of a peak in mass spectrometry.
	peakName = regexp.MustCompile(`^((row|average)_)?(m/?z|m_z|rt|retention_time)(med|min|max)?$`)
	// className matches the names of columns that sort rows into groups.
	className = regexp.MustCompile(`^(label|class|target|cluster|group|batch|rep|replicate|condition|treatment)$`)
	// coordinateName matches the names of positions in space or along a genome.
	coordinateName = regexp.MustCompile(`^(lat|latitude|lon|long|lng|longitude|easting|northing|(array|image|pxl)_?(row|col).*|[xyz]_?(coord|coordinate|pos|position|centroid|um|mm)|` +
		`(coord|pos|position|center|centroid|spatial|pixel|stage)_?[xyz]|(gene_|chrom_?|tx_?|cds_?)?(start|end|stop)(_pos|_position)?|pos|position|bp|tss|chr|chrom|chromosome)$`)
	// plainWord matches the coordinate names that may also be terms in a table of word counts.
	plainWord = regexp.MustCompile(`^(start|end|stop|pos|position|long|bp|tss)$`)
	// axisName matches names that are coordinates only as a pair, and beside longer names.
	axisName = regexp.MustCompile(`^([xyz]|row|col|column)$`)
	// lengthName matches the names of sequence lengths, and dimensionName those of other measurements of size.
	lengthName    = regexp.MustCompile(`^((gene|transcript|tx|exon|effective|eff|contig|seq|sequence|feature|peak|cds|protein)_?)?(length|len)(_bp)?$`)
	dimensionName = regexp.MustCompile(`width|height|weight|diameter|breadth|thickness`)

	// entityName matches the further names of keys in a long table.
	entityName = regexp.MustCompile(`^(i|j|col|column|source|target|from|to|word|term|movie|product|song|variable)$`)
	// ratingName and countName match the names of a long table's values, and valueName any such name.
	ratingName = regexp.MustCompile(`^(rating|stars|score|grade|vote)s?$`)
	countName  = regexp.MustCompile(`^(.*_)?(n|count|freq|frequency|read|umi|occurrence|abundance|quantity|play)s?$`)
	valueName  = regexp.MustCompile(`^(value|tpm|fpkm|rpkm|cpm|expression|intensity|concentration|conc|result|amount|tf|idf|tf_idf)$`)
)

// normalizeName returns a name in lower case, without a unit, and with underscores between its words.
func normalizeName(name string) string {
	if unit := strings.IndexAny(name, "(["); unit > 0 && strings.ContainsAny(name[len(name)-1:], ")]") {
		name = name[:unit]
	}
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(" _.-#", r) })
	return strings.Join(words, "_")
}

// isAnnotationName reports whether a column's name suggests an annotation, so that its values must be examined.
func isAnnotationName(name string) bool {
	normalized := normalizeName(name)
	return idName.MatchString(name) || coordinateName.MatchString(normalized) || axisName.MatchString(normalized) || lengthName.MatchString(normalized)
}

// statistic is the kind of summary that a row or column may hold.
type statistic uint8

const (
	noStatistic     statistic = iota
	statisticFiller           // a word such as "grand"
	statisticTotal
	statisticCount
	statisticMean
	statisticMedian
	statisticMinimum
	statisticMaximum
	statisticUnverified // is excluded only together with a verified statistic
	statisticDeviation
	statisticPercentage
)

var statisticWords = func() map[string]statistic {
	words := map[string]statistic{}
	for kind, list := range map[statistic]string{
		statisticFiller:     "grand row col column of overall standard st geometric",
		statisticTotal:      "total totals sum sums subtotal rowsum rowsums colsum colsums totaal totale totales summe gesamt insgesamt somme suma 合計 合计 总计 итого всего",
		statisticCount:      "n count",
		statisticMean:       "mean means average avg rowmeans colmeans basemean mittelwert moyenne media promedio",
		statisticMedian:     "median",
		statisticMinimum:    "min minimum",
		statisticMaximum:    "max maximum",
		statisticUnverified: "se sem error var variance cv rsd range iqr rank cumulative 25% 50% 75% q1 q3",
		statisticDeviation:  "sd std stdev stddev dev deviation",
		statisticPercentage: "% percent percentage pct share fraction proportion",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = kind
		}
	}
	return words
}()

// classifyStatistic returns the statistic that a label names. isExact is true if the label has no other word, so "Total"
// is exact and "Total iron" is not.
func classifyStatistic(label string) (kind statistic, isExact bool) {
	if label == "" || strings.EqualFold(label, "all") { // ALL is also a type of leukaemia
		return statisticTotal, false
	}
	isExact = true
	for word := range strings.FieldsFuncSeq(label, func(r rune) bool { return r != '%' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		wordKind := statisticWords[strings.ToLower(word)]
		kind, isExact = max(kind, wordKind), isExact && wordKind != noStatistic
	}
	if kind <= statisticFiller {
		return noStatistic, false
	}
	return kind, isExact
}

// getNameShape returns a name with each run of digits replaced by "9", as in "GSM9" for "GSM1042".
func getNameShape(name string) string { return digitRun.ReplaceAllString(name, "9") }

var digitRun = regexp.MustCompile(`\d+`)
