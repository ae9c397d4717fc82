// Package audio reads and writes WAV files, computes spectrograms, and separates a sound into the components of a
// factorization.
package audio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
)

// The encodings of a WAV file.
const (
	encodingPCM        = 1
	encodingFloat      = 3
	encodingExtensible = 0xfffe
)

// Sound is a recording. Its samples are read from the file on demand.
type Sound struct {
	// Rate is the number of samples per second, and Length is the number of samples in each channel.
	Rate, Channels, Length int

	data  io.ReaderAt
	order binary.ByteOrder
	size  int // bytes per sample
	float bool
}

// wavFormat is the start of the chunk "fmt ".
type wavFormat struct {
	Encoding, Channels   uint16
	Rate, BytesPerSecond uint32
	FrameSize, Bits      uint16
}

func newCorruptFileError(format string, args ...any) error {
	return inputerror.Errorf("the WAV file is truncated or corrupt: %s; download or save it again", fmt.Sprintf(format, args...))
}

// ReadWAV reads the header of a RIFF, RIFX or RF64 file of integer or floating-point samples. file must stay open while
// the sound is in use.
func ReadWAV(file *io.SectionReader) (*Sound, error) {
	s := &Sound{order: binary.LittleEndian}
	var head [12]byte
	if _, err := file.ReadAt(head[:], 0); err != nil || string(head[8:]) != "WAVE" {
		return nil, newCorruptFileError("it has no header")
	}
	if string(head[:4]) == "RIFX" {
		s.order = binary.BigEndian
	}
	longSize := int64(-1) // the data size from RF64's ds64 chunk
	for offset := int64(len(head)); ; {
		var chunk [8 + 40]byte
		if n, _ := file.ReadAt(chunk[:], offset); n < 8 {
			return nil, newCorruptFileError("it has no samples")
		}
		offset += 8
		size := int64(s.order.Uint32(chunk[4:]))
		switch string(chunk[:4]) {
		case "ds64":
			longSize = int64(s.order.Uint64(chunk[16:]))
		case "fmt ":
			if err := s.setFormat(chunk[8:][:min(size, 40)]); err != nil {
				return nil, err
			}
		case "data":
			remainingBytes := file.Size() - offset
			if size == math.MaxUint32 && longSize > 0 {
				size = longSize
			} else if size > remainingBytes && (size == math.MaxUint32 || size>>16 == 0x7fff || size == 1<<31) || size == 0 {
				size = remainingBytes // a placeholder size, from a program that wrote to a pipe
			}
			return s, s.setData(io.NewSectionReader(file, offset, size), remainingBytes)
		}
		offset += size + size%2
	}
}

func (s *Sound) setFormat(chunk []byte) error {
	var f wavFormat
	if _, err := binary.Decode(chunk, s.order, &f); err != nil || f.Channels == 0 || f.Rate == 0 {
		return newCorruptFileError("its format has no channels or no rate")
	}
	if f.Encoding == encodingExtensible && len(chunk) >= 28 {
		f.Encoding = uint16(s.order.Uint32(chunk[24:]))
	}
	s.Rate, s.Channels, s.size, s.float = int(f.Rate), int(f.Channels), int(f.FrameSize/f.Channels), f.Encoding == encodingFloat
	switch {
	case f.Encoding != encodingPCM && !s.float:
		return inputerror.Errorf("the WAV file has the encoding %#x, and betanmf reads integers and floats; convert it, as in: ffmpeg -i IN.wav OUT.wav", f.Encoding)
	case f.FrameSize%f.Channels != 0 || s.size < 1 || s.size > 8 || int(f.Bits) > 8*s.size || s.float && s.size != 4 && s.size != 8:
		return newCorruptFileError("%d channels of %d bits do not take %d bytes", f.Channels, f.Bits, f.FrameSize)
	}
	return nil
}

func (s *Sound) setData(data *io.SectionReader, remainingBytes int64) error {
	switch {
	case s.size == 0:
		return newCorruptFileError("its samples come before their format")
	case data.Size() > remainingBytes:
		return newCorruptFileError("its header gives %d bytes of samples, and it has %d", data.Size(), remainingBytes)
	}
	if s.data, s.Length = data, int(data.Size())/(s.size*s.Channels); s.Length == 0 {
		return inputerror.Errorf("the WAV file has no samples")
	}
	return nil
}

// Keep copies the samples into memory, so that the file can be closed.
func (s *Sound) Keep() error {
	size := s.Length * s.Channels * s.size
	if err := memory.Check(float64(size), "the sound", "use part of it"); err != nil {
		return err
	}
	data := make([]byte, size)
	if n, err := s.data.ReadAt(data, 0); n < size {
		return err
	}
	s.data = bytes.NewReader(data)
	return nil
}

// String describes the sound, as in "2.5 s of 16-bit sound at 44100 Hz".
func (s *Sound) String() string {
	kind := map[bool]string{true: " float"}[s.float]
	return fmt.Sprintf("%.4g s of %d-bit%s sound at %d Hz", float64(s.Length)/float64(s.Rate), 8*s.size, kind, s.Rate)
}

// Samples returns the samples [from, to) of each channel, with zeros outside the sound. Integers are scaled to [-1, 1).
func (s *Sound) Samples(from, to int) ([][]float64, error) {
	return new(sampleBuffer).load(s, from, to)
}

// sampleBuffer holds reusable buffers for reading samples.
type sampleBuffer struct {
	raw     []byte
	samples []float64
}

// resizeAndClear returns n zeros, reusing the array of *storage.
func resizeAndClear[T any](storage *[]T, n int) []T {
	*storage = slices.Grow((*storage)[:0], n)[:n]
	clear(*storage)
	return *storage
}

func (t *sampleBuffer) load(s *Sound, from, to int) ([][]float64, error) {
	channels := slices.Collect(slices.Chunk(resizeAndClear(&t.samples, s.Channels*(to-from)), max(to-from, 1)))
	first, end := min(max(from, 0), s.Length), min(max(to, 0), s.Length)
	raw := resizeAndClear(&t.raw, (end-first)*s.Channels*s.size+8) // padding, so that the last sample can be loaded as 8 bytes
	if n, err := s.data.ReadAt(raw[:len(raw)-8], int64(first*s.Channels*s.size)); n < len(raw)-8 {
		return nil, err
	}
	unusedBits, bigEndian := uint(64-8*s.size), s.order == binary.BigEndian
	for c, channel := range channels {
		for i := range end - first {
			var word uint64 // the sample is in the high bits
			if offset := raw[(i*s.Channels+c)*s.size:]; bigEndian {
				word = binary.BigEndian.Uint64(offset) >> unusedBits << unusedBits
			} else {
				word = binary.LittleEndian.Uint64(offset) << unusedBits
			}
			var v float64
			switch {
			case !s.float && s.size == 1: // 8-bit samples are unsigned
				v = float64(int64(word^1<<63)) * 0x1p-63
			case !s.float:
				v = float64(int64(word)) * 0x1p-63
			case s.size == 4:
				v = float64(math.Float32frombits(uint32(word >> 32)))
			default:
				v = math.Float64frombits(word)
			}
			if !(math.Abs(v) < 1e30) {
				return nil, inputerror.Errorf("sample %d of channel %d is %g, which is not a valid sample value", first+i+1, c+1, v)
			}
			channel[first-from+i] = v
		}
	}
	return channels, nil
}

// floatHeader returns the header of a WAV file of float32 samples with the rate, channel count and length of s.
func (s *Sound) floatHeader() []byte {
	size, frame := uint64(4*s.Length*s.Channels), 4*s.Channels
	format := wavFormat{encodingFloat, uint16(s.Channels), uint32(s.Rate), uint32(s.Rate * frame), uint16(frame), 32}
	const rest = 50 // the bytes between the first size and the samples
	parts := []any{[]byte("RIFF"), uint32(size + rest), []byte("WAVE")}
	if size+rest > math.MaxUint32 {
		parts = []any{[]byte("RF64\xff\xff\xff\xffWAVEds64"), uint32(28), []uint64{size + rest + 36, size, uint64(s.Length)}, uint32(0)}
		size = math.MaxUint32
	}
	var header []byte
	for _, part := range append(parts, []byte("fmt "), uint32(18), format, uint16(0), []byte("fact"), []uint32{4, uint32(min(s.Length, math.MaxUint32))}, []byte("data"), uint32(size)) {
		header, _ = binary.Append(header, binary.LittleEndian, part) // each has a fixed size
	}
	return header
}
