package matrix

import (
	"sort"

	"betanmf/cluster"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
)

// Partition divides the major indices among the processes of g, in contiguous ranges of about equal size in bytes. Each
// process calls it on its own Blocks of the same matrix.
func (b *Blocks) Partition(g cluster.Group) error {
	processCount := g.RankInfo().Size
	b.group, b.bounds, b.local, b.cachedStatistics = g, make([]int, processCount+1), nil, nil
	for process := 1; process <= processCount; process++ {
		targetBytes := float64(b.Bytes()) * float64(process) / float64(processCount)
		edge := sort.Search(b.majorCount, func(major int) bool { return float64(b.BytesIn(0, major)) >= targetBytes })
		b.bounds[process] = min(max(edge, b.bounds[process-1]+1), b.majorCount-(processCount-process))
	}
	b.bounds[processCount] = b.majorCount
	return b.CheckPartition()
}

// CheckPartition returns an error if the range of any process is empty.
func (b *Blocks) CheckPartition() error {
	for process, end := range b.bounds[1:] {
		if end <= b.bounds[process] {
			return inputerror.Errorf("the matrix has %d %s, which leaves none for process %d of %d; start fewer processes", b.majorCount, index.Axis(b.byColumn), process, len(b.bounds)-1)
		}
	}
	return nil
}

// Group returns the group that was passed to Partition, or nil.
func (b *Blocks) Group() cluster.Group { return b.group }

// LocalRange returns the major indices [first, end) of this process.
func (b *Blocks) LocalRange() (first, end int) { return b.RangeOf(cluster.GetRankInfo(b.group).Rank) }

// RangeOf returns the major indices [first, end) of the process with the given rank.
func (b *Blocks) RangeOf(process int) (first, end int) { return b.bounds[process], b.bounds[process+1] }

// LoadLocal reads LocalRange into memory, so that later passes do not read the source. Afterwards, only the leader can
// read other ranges.
func (b *Blocks) LoadLocal(threads int) (err error) {
	first, end := b.LocalRange()
	local, err := b.Read(first, end, new(Buffer), threads)
	if err != nil {
		return err
	}
	if b.local = local; cluster.GetRankInfo(b.group).Rank != cluster.Leader {
		b.read = func(int, int, Precision, *Buffer, int) (Matrix, error) {
			return nil, inputerror.Errorf("this process has loaded its partition of the matrix, and cannot read other ranges")
		}
	}
	return nil
}

// Loaded returns LocalRange as one block, or nil unless LoadLocal has been called.
func (b *Blocks) Loaded() Matrix { return b.local }
