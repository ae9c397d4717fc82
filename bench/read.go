package main

import (
	"fmt"
	"math"
	"os"
	"slices"

	"betanmf/internal/app/must"
	"betanmf/internal/outputdir"
)

// readCase is a file that the peer writes, or a public one.
type readCase struct {
	name       string
	kind       string // the suffix of the file's name, or the name of a public data set
	rows, cols int    // 0 for a public file
	density    float64
	peers      []string // the peer's readers, of which the fastest is compared
	target     float64
}

func (c readCase) String() string { return c.name }

var (
	csvPeers = []string{"pandas.read_csv", "numpy.loadtxt"}
	mtxPeers = []string{"scipy.io.mmread"}
	npyPeers = []string{"copying the file"}
)

var readTargets = []readCase{
	{"CSV of floats", "csv", 10000, 1000, 1, csvPeers, 3},
	{"CSV of floats, ten times", "csv", 100000, 1000, 1, csvPeers, 3},
	{"Matrix Market, gzip: pbmc_facs", "pbmc-facs", 0, 0, 0, mtxPeers, 1},
	{"Matrix Market, gzip, ten times", "mtx.gz", 37740, 16791, 0.043, mtxPeers, 1},
	{".npy", "npy", 8192, 4096, 1, npyPeers, 1 / 1.5},
	{".npy, ten times", "npy", 81920, 4096, 1, npyPeers, 1 / 1.5},
}

var readOthers = []readCase{
	{"CSV, tall", "csv", 2000000, 5, 1, csvPeers, 2},
	{"CSV, wide", "csv", 40, 1000000, 1, csvPeers[1:], 2}, // pandas takes minutes
	{"CSV, mostly zero", "csv", 10000, 4000, 0.1, csvPeers, 2},
	{".npy, column by column", "f.npy", 8192, 4096, 1, npyPeers, 1 / 1.5},
	{".npy, mostly zero", "npy", 20000, 5000, 0.1, npyPeers, 1 / 1.5},
	{"Matrix Market, plain", "mtx", 20000, 10000, 0.05, mtxPeers, 1},
	{"Matrix Market, shuffled reals", "shuffled.mtx", 20000, 10000, 0.05, mtxPeers, 1},
	{"the same, to CSR", "shuffled.mtx", 20000, 10000, 0.05, []string{"scipy.io.mmread, tocsr"}, 1},
	{"sparse .npz", "npz", 20000, 10000, 0.05, []string{"scipy.sparse.load_npz"}, 1},
	{".h5ad, gzip", "h5ad", 20000, 10000, 0.05, []string{"h5py, sparse"}, 1},
	{"HDF5", "h5", 8192, 4096, 1, []string{"h5py"}, 1},
	{"MATLAB, compressed", "mat", 4000, 4000, 1, []string{"scipy.io.loadmat"}, 1},
	{"Parquet", "parquet", 100000, 200, 1, []string{"pandas.read_parquet"}, 1},
	{".xlsx", "xlsx", 5000, 50, 1, []string{"pandas.read_excel"}, 1},
	{"WAV of ten minutes", "wav", 600, 1, 1, []string{"scipy.signal.stft"}, 1},
}

// writeCases have factors that are large relative to X.
var writeCases = []readCase{
	{name: "fit, square", kind: "npy", rows: 2000, cols: 2000, density: 1},
	{name: "fit, tall", kind: "npy", rows: 200000, cols: 50, density: 1},
	{name: "fit, wide", kind: "npy", rows: 50, cols: 200000, density: 1},
	{name: "fit, sparse", kind: "npz", rows: 100000, cols: 50000, density: 0.0002},
}

// inputInfo is the output of betanmf info --json.
type inputInfo struct {
	Shape   [2]int
	Mean    float64
	Sparse  bool
	Bytes   float64 `json:"memory_bytes"`
	Seconds float64 `json:"read_seconds"`
}

// readOverheadBytes is the constant term of the bound on memory.
const readOverheadBytes = 60e6

func (b *bench) runReadSuite() {
	b.writeReadPage("Reading CSV, Matrix Market and .npy", readTargets, nil)
}

func (b *bench) runOtherReadSuite() {
	b.writeReadPage("Reading other shapes and formats, and writing", readOthers, writeCases)
}

func (b *bench) writeReadPage(title string, reads, writes []readCase) {
	_, baseline := b.runJSONCommand[inputInfo]("info", "dataset:swimmer")
	b.withPeer("read_peer.py", nil, func(p *peer) {
		b.writeCPUHeading(title)
		b.writeLine("The peers are %s.\n", p.version)
		b.writeLine("Files are in the page cache. betanmf's time is that of the read in a fresh `betanmf info`, with the file's hash and")
		b.writeLine("the matrix ready to fit; a peer's is that of one call in a warm process, and the faster peer counts. Each is the median of")
		b.writeLine("%d, taken in turn, and both must find the same sum. *Peak* is the command's resident memory, less the %.0f MB that it", b.repeats, baseline/1e6)
		b.writeLine("takes for a small input. Its bound is 1.3 times a dense X, or 2.6 times a sparse one, and %.0f MB with 128 bytes for each row and column.", readOverheadBytes/1e6)
		b.startTable("Reading", "File", "Shape", "File, MB", "betanmf, ms", "Peer", "Peer, ms", "Ratio", "Target", "X, MB", "Peak, MB", "Bound")
		b.forEachFile(reads, p, func(c readCase, path string) { b.writeReadRow(c, path, baseline, p) })
		if b.selectsAny(writes) {
			b.startTable("Writing, in `betanmf fit -k 10` with CSV factors and the report", "Input", "Shape", "Iterations", "Read, ms", "Fit, ms", "Write, ms", "Share of writing", "Under half")
			b.forEachFile(writes, p, b.writeOutputRow)
		}
	})
}

// forEachFile calls writeRow with the file of each selected case. A generated file exists only during the call.
func (b *bench) forEachFile(cases []readCase, p *peer, writeRow func(c readCase, path string)) {
	for c := range b.selectRows(cases) {
		if c.rows == 0 {
			writeRow(c, getPublicPath(c.kind))
			continue
		}
		path := b.getScratchPath("x." + c.kind)
		p.call[any]("write_file", args{"kind": c.kind, "path": path, "rows": c.rows, "cols": c.cols, "density": c.density})
		writeRow(c, path)
		must.Do(os.Remove(path))
	}
}

func (b *bench) writeReadRow(c readCase, path string, baselineBytes float64, p *peer) {
	var info inputInfo
	var peakBytes float64
	measurements := []func() float64{func() float64 {
		var residentBytes float64
		info, residentBytes = b.runJSONCommand[inputInfo]("info", path)
		peakBytes = max(peakBytes, residentBytes-baselineBytes)
		return info.Seconds
	}}
	for _, reader := range c.peers {
		measurements = append(measurements, func() float64 { return timePeerRead(p, reader, path, info) })
	}
	seconds := b.measureMedians(measurements...)
	if slices.Equal(c.peers, npyPeers) { // copying a file gives no sum to check
		timePeerRead(p, "numpy.load", path, info)
	}
	ours, theirs := seconds[0], slices.Min(seconds[1:])
	multiple, storage := 1.3, ""
	if info.Sparse {
		multiple, storage = 2.6, ", sparse"
	}
	maxBytes := multiple*info.Bytes + readOverheadBytes + 128*float64(info.Shape[0]+info.Shape[1])
	b.writeRow(c, formatShape(info.Shape[0], info.Shape[1]), fmt.Sprintf("%.0f", float64(must.Get(os.Stat(path)).Size())/1e6), formatMillis(ours),
		c.peers[slices.Index(seconds[1:], theirs)], formatMillis(theirs), formatSpeedup(theirs/ours, math.Ceil(100*c.target)/100),
		fmt.Sprintf("%.0f%s", info.Bytes/1e6, storage), fmt.Sprintf("%.0f", peakBytes/1e6), formatOutcome(peakBytes <= maxBytes))
}

// timePeerRead times one of the peer's readers, and checks its sum of the entries against betanmf's.
func timePeerRead(p *peer, reader, path string, info inputInfo) float64 {
	result := p.call[map[string]float64]("time_read", args{"reader": reader, "path": path})
	if sum, ok := result["sum"]; ok {
		checkAgreement("sum of the entries", info.Mean*float64(info.Shape[0]*info.Shape[1]), sum, 1e-6)
	}
	return result["seconds"]
}

// writeOutputRow shows the fraction of a default fit's time that is spent writing the output.
func (b *bench) writeOutputRow(c readCase, path string) {
	run, _ := b.runJSONCommand[outputdir.Run]("fit", path, "-k", "10", "--device", "cpu", "--quiet", "-o", b.getScratchPath(c.name))
	s := run.Seconds
	fraction := float64(s.Write / (s.Read + s.Fit + s.Write))
	b.writeRow(c, formatShape(c.rows, c.cols), run.Iterations, formatMillis(float64(s.Read)), formatMillis(float64(s.Fit)),
		formatMillis(float64(s.Write)), formatPercent(fraction), formatOutcome(fraction < 0.5))
}
