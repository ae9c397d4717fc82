// Command _gen writes the AVX-512 and AVX2 kernels of package kernel, in both
// precisions, or those of package scan. Run it with "go generate ./internal/kernel".
package main

import (
	"flag"
	"fmt"
	"log"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// target is an instruction set and an element type.
type target struct {
	avx512 bool
	size   int // of an element, in bytes
}

var scanOnly = flag.Bool("scan", false, "write the kernels of package scan")

var fusedOnly = flag.Bool("fused", false, "write the fused kernels of package kernel")

var tablesPath = flag.String("tables", "", "also write the tables of package kernel to this file")

func main() {
	if flag.Parse(); *scanOnly {
		for _, t := range []target{{size: 4}, {size: 8}} {
			t.emitScan()
			t.emitNarrow(1)
			t.emitNarrow(2)
		}
		Generate()
		return
	}
	targets := []target{{true, 4}, {true, 8}, {false, 4}, {false, 8}}
	if *fusedOnly {
		for _, t := range targets {
			t.emitFusions()
		}
		Generate()
		return
	}
	for _, t := range targets {
		t.emitMultiply()
		t.emitLoad(4)
		t.emitLoad(8)
		t.emitTranspose()
		t.emitAdd()
		t.emitScale()
		t.emitDot()
		t.emitWideDot()
		t.emitTerms()
		t.emitMasks()
		t.emitUpdates()
		t.emitPenalize()
		t.emitExtrapolations()
		t.emitHALSColumn()
		t.emitLosses()
		t.emitSpMM()
		t.emitSDDMM()
		if !t.avx512 {
			t.emitGather(1)
			t.emitGather(2)
		}
	}
	controlRegister()
	Generate()
	if err := writeTables(*tablesPath); err != nil {
		log.Fatal(err)
	}
}

func (t target) vectorBytes() int { return emitBranch(t.avx512, 64, 32) }
func (t target) lanes() int       { return t.vectorBytes() / t.size }

func (t target) vector() reg.VecVirtual {
	if t.avx512 {
		return ZMM()
	}
	return YMM()
}

// beginFunction begins a kernel. T in the signature is the element type, and doc is
// the Go code that the kernel equals.
func (t target) beginFunction(name, signature, doc string) {
	name += t.suffix()
	TEXT(name, NOSPLIT, strings.ReplaceAll(signature, "T", t.element()))
	Pragma("noescape")
	lines := []string{name + " equals", ""}
	for line := range strings.SplitSeq(strings.TrimSpace(doc), "\n") {
		lines = append(lines, "\t"+line)
	}
	Doc(lines...)
}

func (t target) suffix() string {
	return fmt.Sprintf("%sF%d", emitBranch(t.avx512, "AVX512", "AVX2"), 8*t.size)
}

func (t target) element() string { return fmt.Sprintf("float%d", 8*t.size) }

func finish() {
	VZEROUPPER()
	RET()
}

// base loads the address of a slice parameter.
func base(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

// integer loads an integer parameter.
func integer(name string) reg.Register { return Load(Param(name), GP64()) }

// loadByteCount loads a parameter that counts elements of the given size, as bytes.
func loadByteCount(name string, size int) reg.Register {
	r := integer(name)
	SHLQ(operand.U8(emitBranch(size == 4, 2, 3)), r)
	return r
}

// argument returns the address of a scalar parameter.
func argument(name string) operand.Mem {
	b, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return b.Addr
}

func duplicate(r operand.Op) reg.Register {
	d := GP64()
	MOVQ(r, d)
	return d
}

func at(r reg.Register, offset int) operand.Mem { return operand.Mem{Base: r, Disp: offset} }

// repeat runs body, and again until counter has been counted down to 0 or less.
func repeat(label string, counter operand.Op, step int, body func()) {
	Label(label)
	body()
	SUBQ(operand.U8(step), counter)
	JG(operand.LabelRef(label))
}

func emitBranch[V any](condition bool, yes, no V) V {
	if condition {
		return yes
	}
	return no
}

// byPrecision chooses between the single and the double precision form of something.
func byPrecision[V any](t target, single, double V) V { return emitBranch(t.size == 4, single, double) }

func controlRegister() {
	TEXT("swapMXCSR", NOSPLIT, "func(mode uint32) uint32")
	Doc("swapMXCSR sets the thread's floating-point mode, and returns the one it had.")
	old := AllocLocal(8)
	STMXCSR(old)
	LDMXCSR(argument("mode"))
	r := GP32()
	MOVL(old, r)
	Store(r, ReturnIndex(0))
	RET()
}
