package core

import (
	"io"
)

// reserveRead reserves the next len(buffer) bytes of r, and returns a function that reads them. Calls to reserveRead
// must be serialized, and every returned function must be called. For an uncompressed file, those functions read
// concurrently and hash in order.
func reserveRead(r io.Reader, buffer []byte) (completeRead func() (int, error)) {
	s, _ := r.(*Source)
	if s == nil || s.file == nil || s.raw.r != s.file || s.Buffered() >= len(buffer) {
		n, err := ReadFull(r, buffer)
		return func() (int, error) { return n, err }
	}
	ahead, _ := s.Read(buffer[:s.Buffered()]) // these bytes are already read and hashed
	rest, sequenceNumber := buffer[ahead:], s.reservationCount
	end, err := s.file.Seek(int64(len(rest)), io.SeekCurrent)
	s.reservationCount++
	return func() (n int, _ error) {
		if err == nil {
			n, err = ReadFull(io.NewSectionReader(s.file, end-int64(len(rest)), int64(len(rest))), rest)
		}
		return ahead + n, s.hashOrder.runInOrder(sequenceNumber, err, func() error { s.raw.add(rest[:n]); return nil })
	}
}
