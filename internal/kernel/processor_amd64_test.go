package kernel

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// avo hands out AVX-512's registers to any kernel that runs short, and a
// processor that has AVX-512 would run the result without complaint.
func TestAVX2KernelsNeedNoAVX512(t *testing.T) {
	text, err := os.ReadFile("simd_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	foreign, checked := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|[ZK]\d+)\b|AVX512`), 0
	for function := range strings.SplitSeq(string(text), "\n// func ") {
		if name, body, _ := strings.Cut(function, "("); strings.Contains(name, "AVX2") {
			checked++
			if found := foreign.FindString(body); found != "" {
				t.Errorf("%s uses %s", name, found)
			}
		}
	}
	if checked == 0 {
		t.Error("no AVX2 kernel was found")
	}
}

func TestFlushedLastsForItsCallAlone(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The first product is subnormal, and the second has a subnormal operand.
	products := func() (c [portableLanes]float32) {
		For[float32](Portable).Multiply(c[:], 0, []float32{0x1p-20, 0x1p20}, 0, 1, []float32{0x1p-110, 0, 0, 0, 0, 0x1p-130, 0, 0}, portableLanes, 1, 2, portableLanes, false, 0, 0, 0)
		return c
	}
	for operands, expected := range map[bool][portableLanes]float32{false: {0, 0x1p-110}, true: {}} {
		var inside [portableLanes]float32
		Flushed(operands, func() { inside = products() })
		if after := products(); inside != expected || after != [portableLanes]float32{0x1p-130, 0x1p-110} {
			t.Errorf("operands %v: the products are %v inside and %v after", operands, inside, after)
		}
	}
}
