package cpu

import (
	"testing"

	"betanmf/cluster"
	"betanmf/internal/backend/conformance"
	"betanmf/matrix"
)

func TestConformanceInBlocks(t *testing.T) {
	t.Parallel()
	conformance.RunMixed(t, conformance.InBlocks(NewEngine), matrix.F32)
}

func TestConformanceAcrossProcesses(t *testing.T) {
	t.Parallel()
	conformance.RunMixed(t, conformance.AcrossProcesses(t, func(cluster.RankInfo) conformance.Factory { return NewEngine }), matrix.F64)
}

func TestBatchConformanceInBlocks(t *testing.T) {
	t.Parallel()
	conformance.RunBatch(t, conformance.InBlocks(NewEngine))
}
