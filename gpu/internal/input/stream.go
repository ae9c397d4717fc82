//go:build cuda

package input

import (
	"cmp"
	"errors"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/gpu/internal/driver"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/matrix"
)

// Stream holds an X in blocks of rows.
//
// As many blocks as fit stay resident on the device. Each other block is transferred over PCIe once
// in a pass, in the host's format, into one of two receive buffers. A kernel unpacks it from there
// into sharedSlot, while the next block is being transferred.
type Stream struct {
	Shape        Matrix // of this process's rows, without their entries
	Rows, Cols   int
	IsTransposed bool // the rows are X's columns
	Blocks       []*Block
	// LayoutVersion increases when blocks change their addresses, which invalidates planned launches.
	LayoutVersion int

	device         *cuda.Device
	threads        int
	source         hostSource
	sharedSlot     cu.DevicePtr
	receiveBuffers [2]receiveBuffer
	nextBuffer     int // the index of the next block's receive buffer
	copyStream     *cu.Stream
	counters       cuda.Buffer // shared by the transpositions of all sparse blocks
}

// Block is a range of rows of X.
type Block struct {
	FirstRow       int
	X              Matrix       // where a pass reads it
	format         blockFormat  // nil for the single block of a stream that IsResident
	residentMemory cu.DevicePtr // 0 unless the block stays on the device
	isLoaded       bool         // X holds its entries from one pass to the next
}

// receiveBuffer is the destination of a block's transfer.
type receiveBuffer struct {
	memory        cu.DevicePtr
	block         *Block // in transit or received, and not yet unpacked; or nil
	regions       []cu.DevicePtr
	arrived, free cu.Event
}

// NewStream divides p.X into blocks of about blockBytes. Call it outside Device.Do.
func NewStream(d *cuda.Device, p backend.Problem, blockBytes int) (_ *Stream, err error) {
	source := newHostSource(p, blockBytes)
	s := &Stream{Rows: source.edges[len(source.edges)-1], Cols: source.minorLength, IsTransposed: source.isTransposed, device: d, threads: p.Threads, source: source}
	s.Shape = Matrix{View: newShape(s.Rows, s.Cols, p.Precision), HasMissing: p.Missing}
	if source.prefetcher == nil && !p.Stream {
		err = s.loadResident(p)
	} else {
		err = d.Do(func() error { return s.createBlocks(p) })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// loadResident loads all of this process's rows as a single block.
func (s *Stream) loadResident(p backend.Problem) error {
	implicitValue := p.ImplicitValue()
	p.X = s.source.inMemory
	x, err := Load(s.device, p, implicitValue)
	if err == nil {
		s.Blocks = []*Block{{X: x, isLoaded: true}}
	}
	return err
}

// IsResident reports whether s is a single block that was loaded at the start, and cannot be evicted.
func (s *Stream) IsResident() bool { return len(s.Blocks) == 1 && s.Blocks[0].format == nil }

// createBlocks creates the blocks, and the buffers through which they are streamed.
func (s *Stream) createBlocks(p backend.Problem) (err error) {
	const purpose = "the transfer of the matrix's blocks"
	newFormat := s.newDenseFormat
	if isSparse, _ := matrix.Form(p.X); isSparse {
		if newFormat, err = s.newSparseFormat, s.Shape.allocateZeros(s.device); err != nil {
			return err
		}
	}
	var maxTransferBytes, maxDeviceBytes int
	for i, firstRow := range s.source.edges[:len(s.source.edges)-1] {
		shape := s.Shape.View
		shape.Rows = dense.CountTiles(s.source.edges[i+1] - firstRow)
		format, err := newFormat(p, i, shape)
		if err != nil {
			format.free()
			return err
		}
		s.Blocks = append(s.Blocks, &Block{FirstRow: firstRow, format: format})
		transferBytes, deviceBytes := format.getSizes()
		maxTransferBytes, maxDeviceBytes = max(maxTransferBytes, transferBytes), max(maxDeviceBytes, deviceBytes)
	}
	stream, err := cu.MakeStream(cu.NonBlocking)
	if err != nil {
		return err
	}
	s.copyStream = &stream
	for i := range s.receiveBuffers {
		buffer := &s.receiveBuffers[i]
		var errs [3]error
		buffer.arrived, errs[0] = cu.MakeEvent(cu.DisableTiming)
		buffer.free, errs[1] = cu.MakeEvent(cu.DisableTiming)
		buffer.memory, errs[2] = s.device.Allocate(maxTransferBytes, purpose)
		if err := cmp.Or(errs[:]...); err != nil {
			return err
		}
	}
	if s.sharedSlot, err = s.device.Allocate(maxDeviceBytes, purpose); err != nil {
		return err
	}
	s.source.pinMemory()
	return s.EvictBlocks()
}

// EvictBlocks frees the resident blocks, so that every block is streamed.
func (s *Stream) EvictBlocks() (err error) {
	s.LayoutVersion++
	for i, b := range s.Blocks {
		s.device.Free(&b.residentMemory)
		b.isLoaded = false
		s.source.setDeviceResident(i, false)
		if b.X, err = b.format.setDestination(s.sharedSlot); err != nil {
			break
		}
	}
	return err
}

// MakeBlocksResident allocates memory for as many blocks as fit, up to maxFraction of X, and leaves
// reservedBytes free. It does nothing if a block is resident already. The resident blocks are evenly
// spaced among the streamed ones, so that transfers overlap with the work on them.
func (s *Stream) MakeBlocksResident(reservedBytes int, maxFraction float64) (err error) {
	totalBytes := 0
	for _, b := range s.Blocks {
		if b.residentMemory != 0 || b.isLoaded {
			return nil
		}
		_, bytes := b.format.getSizes()
		totalBytes += bytes
	}
	s.LayoutVersion++
	fraction, budget := min(float64(s.device.GetAvailableBytes()-reservedBytes)/float64(totalBytes), maxFraction), 0.0
	for i := 0; i < len(s.Blocks) && err == nil; i++ {
		b := s.Blocks[i]
		_, bytes := b.format.getSizes()
		if budget += fraction * float64(bytes); budget < float64(bytes) {
			continue
		}
		budget -= float64(bytes)
		if b.residentMemory, err = s.device.Allocate(bytes, "a block"); errors.Is(err, backend.ErrOutOfMemory) {
			return nil // another process has allocated the memory
		} else if err == nil {
			b.X, err = b.format.setDestination(b.residentMemory)
		}
	}
	return err
}

// EnqueueFetch makes a block readable through its X, and starts the transfer of the next streamed block.
func (s *Stream) EnqueueFetch(index int) error {
	b, buffer, stream := s.Blocks[index], &s.receiveBuffers[s.nextBuffer], s.device.Stream
	if b.isLoaded {
		return nil
	}
	if buffer.block != b {
		if err := s.enqueueTransfer(index, buffer); err != nil {
			return err
		}
	}
	s.nextBuffer, buffer.block, b.isLoaded = 1-s.nextBuffer, nil, b.residentMemory != 0
	s.source.setDeviceResident(index, b.isLoaded)
	if err := cmp.Or(stream.Wait(buffer.arrived, 0), b.format.enqueueUnpack(buffer.regions), buffer.free.Record(stream)); err != nil || s.source.prefetcher != nil {
		return err
	}
	for step := range s.Blocks {
		if next := (index + 1 + step) % len(s.Blocks); !s.Blocks[next].isLoaded {
			return s.enqueueTransfer(next, &s.receiveBuffers[s.nextBuffer])
		}
	}
	return nil
}

// enqueueTransfer copies a block to buffer. A block from a prefetcher is copied synchronously, through the staging buffers.
func (s *Stream) enqueueTransfer(index int, buffer *receiveBuffer) error {
	host, err := s.source.getBlock(index)
	if err != nil {
		return err
	}
	buffer.block, buffer.regions, err = s.Blocks[index], nil, s.copyStream.Wait(buffer.free, 0)
	dst := buffer.memory
	for _, r := range buffer.block.format.getRegions(host) {
		switch {
		case err != nil || len(r.host) == 0:
		case s.source.prefetcher != nil:
			err = s.device.CopyToDevice(dst, r.host, s.threads)
		case r.width == r.pitch:
			err = cuda.EnqueueCopyToDevice(dst, r.host[:r.rows*r.width], *s.copyStream)
		default:
			err = driver.CopyRows(dst, r.host, r.rows, r.width, r.pitch, *s.copyStream)
		}
		buffer.regions, dst = append(buffer.regions, dst), dst+cu.DevicePtr(padRegion(r.rows*r.width))
	}
	return cmp.Or(err, buffer.arrived.Record(*s.copyStream))
}

// GetResidentFraction returns the fraction of X, by transfer size, that stays on the device.
func (s *Stream) GetResidentFraction() float64 {
	if s.IsResident() {
		return 1
	}
	var residentBytes, totalBytes int
	for _, b := range s.Blocks {
		bytes, _ := b.format.getSizes()
		residentBytes, totalBytes = residentBytes+bytes*intmath.Bit(b.residentMemory != 0), totalBytes+bytes
	}
	return float64(residentBytes) / float64(totalBytes)
}

// Close frees s. Call it outside Device.Do.
func (s *Stream) Close() {
	d := s.device
	if s.IsResident() {
		s.Blocks[0].X.Close(d)
	}
	d.DoCleanup(func() {
		if s.copyStream != nil {
			_, _ = s.copyStream.Synchronize(), s.copyStream.Destroy()
			for _, buffer := range s.receiveBuffers {
				d.Free(&buffer.memory)
				_, _ = cu.DestroyEvent(&buffer.arrived), cu.DestroyEvent(&buffer.free)
			}
		}
		for _, b := range s.Blocks {
			if d.Free(&b.residentMemory); b.format != nil {
				b.format.free()
			}
		}
		d.Free(&s.sharedSlot, &s.counters.Data, &s.Shape.View.Data)
		s.source.close()
	})
}
