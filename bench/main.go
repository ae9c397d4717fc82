// Command bench times betanmf and its peers in one run, checks that they
// compute the same result, and writes a table to results/SUITE.md.
//
//	go run ./bench [flags] SUITE...
//
// docs/benchmarks.md describes the method. Any error aborts the suite; see package must.
package main

import (
	"flag"
	"fmt"
	"iter"
	"log"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"betanmf/internal/app/must"
)

// suites maps a suite's name to its function. spike_cuda.go adds gpu-spike.
var suites = map[string]func(*bench){
	"batch":       (*bench).runGPUBatchSuite,
	"batch-cpu":   (*bench).runCPUBatchSuite,
	"cpu":         (*bench).runCPUSuite,
	"cpu-avx2":    (*bench).runAVX2Suite,
	"cpu-large":   (*bench).runCPULargeSuite,
	"cpu-race":    (*bench).runCPUTimeToLossSuite,
	"cpu-scaling": (*bench).runScalingSuite,
	"cpu-sell":    (*bench).runCPUSELLSuite,
	"cpu-smooth":  (*bench).runCPUSmoothSuite,
	"cpu-sparse":  (*bench).runCPUSparseSuite,
	"cpu-spike":   (*bench).runCPUSPIKESuite,
	"cpu-whole":   (*bench).runCPUEndToEndSuite,
	"gpu":         (*bench).runGPUSuite,
	"gpu-large":   (*bench).runGPULargeSuite,
	"gpu-race":    (*bench).runGPUTimeToLossSuite,
	"gpu-sell":    (*bench).runGPUSELLSuite,
	"gpu-smooth":  (*bench).runGPUSmoothSuite,
	"gpu-sparse":  (*bench).runGPUSparseSuite,
	"gpu-whole":   (*bench).runGPUEndToEndSuite,
	"mpi":         (*bench).runMPISuite,
	"rank":        (*bench).runRankSuite,
	"read":        (*bench).runReadSuite,
	"read-others": (*bench).runOtherReadSuite,
}

// bench is the state of one run of one suite.
type bench struct {
	python, rscript string
	commandPath     string // of betanmf; "" until it is built
	rowFilter       regexp.Regexp
	repeats         int
	retryBudget     time.Duration // the time left for repeating timings that other programs disturbed
	outputDirectory string

	suite            string
	scratchDirectory string // holds the inputs, and the arrays that the peers read
	currentRow       string // the row being measured, for error messages
	page             []byte // the Markdown written so far
}

func main() {
	log.SetFlags(0)
	var settings bench
	flag.StringVar(&settings.python, "python", "python3", "the Python interpreter that has the peers' packages")
	flag.StringVar(&settings.rscript, "rscript", "Rscript", "the R interpreter that has RcppML and jsonlite")
	flag.StringVar(&settings.commandPath, "command", "", "a prebuilt betanmf, for the suites that run the command")
	flag.TextVar(&settings.rowFilter, "only", regexp.MustCompile(""), "run only the rows whose names match this `regexp`")
	flag.IntVar(&settings.repeats, "repeats", 3, "the number of timings to take the median of")
	flag.DurationVar(&settings.retryBudget, "patience", 0, "in the CPU suites, the maximum time to spend repeating timings that other programs disturbed")
	flag.StringVar(&settings.outputDirectory, "o", "results", "the output directory for the tables")
	flag.Parse()
	if flag.NArg() == 0 || settings.repeats < 1 || slices.ContainsFunc(flag.Args(), func(name string) bool { return suites[name] == nil }) {
		flag.Usage()
		log.Fatalf("name one or more suites: %v", slices.Sorted(maps.Keys(suites)))
	}
	for _, settings.suite = range flag.Args() {
		b := settings
		if err := must.Try(b.runSuite); err != nil {
			log.Fatalf("%s: %s%v", b.suite, b.currentRow, err)
		}
	}
}

// runSuite writes the page only if the whole suite ran and every check passed.
func (b *bench) runSuite() {
	b.scratchDirectory = must.Get(os.MkdirTemp("", "betanmf-bench"))
	defer func() { must.Do(os.RemoveAll(b.scratchDirectory)) }()
	suites[b.suite](b)
	must.Do(os.MkdirAll(b.outputDirectory, 0o755))
	must.Do(os.WriteFile(filepath.Join(b.outputDirectory, b.suite+".md"), b.page, 0o644))
}

// selectRow reports whether -only matches the row's name, and if so makes it the current row.
func (b *bench) selectRow(name any) bool {
	if !b.rowFilter.MatchString(fmt.Sprint(name)) {
		return false
	}
	b.currentRow = fmt.Sprint(name, ": ")
	return true
}

// selectRows yields the rows that selectRow accepts.
func (b *bench) selectRows[Row any](rows []Row) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, row := range rows {
			if b.selectRow(row) && !yield(row) {
				return
			}
		}
	}
}

func (b *bench) selectsAny[Row any](rows []Row) bool {
	return len(slices.Collect(b.selectRows(rows))) > 0
}

func (b *bench) getScratchPath(name string) string { return filepath.Join(b.scratchDirectory, name) }
