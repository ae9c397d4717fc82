package core

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func TestReservedReadsGiveTheBytesAndTheHashOfAPlainRead(t *testing.T) {
	rng, content := rand.New(rand.NewPCG(1, 2)), make([]byte, 5*SourceBuffer+3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	path := filepath.Join(t.TempDir(), "bytes")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, requested := range []int{100, 3 * SourceBuffer, len(content), len(content) + 2*SourceBuffer} {
		file, errFile := os.Open(path)
		s, err := OpenSource(t.Context(), file, Options{})
		plain, errPlain := OpenSource(t.Context(), bytes.NewReader(content), Options{})
		if err := errors.Join(errFile, err, errPlain, plain.drain()); err != nil {
			t.Fatal(err)
		}
		got, reads := make([]byte, requested), []func() (int, error){}
		for part := range slices.Chunk(got, 1+rng.IntN(SourceBuffer)) {
			reads = append(reads, reserveRead(s, part))
		}
		var threads sync.WaitGroup
		counts, errs := make([]int, len(reads)), make([]error, len(reads))
		for i, completeRead := range slices.Backward(reads) {
			threads.Go(func() { counts[i], errs[i] = completeRead() })
		}
		threads.Wait()
		total := 0
		for _, n := range counts {
			total += n
		}
		rest, err := io.ReadAll(s)
		if err := errors.Join(append(errs, err, file.Close())...); err != nil || !bytes.Equal(append(got[:total], rest...), content) || FormatHash(s.raw.hash) != FormatHash(plain.raw.hash) {
			t.Errorf("claims of %d bytes got %d and left %d, with the hash %s, expected %s: %v", requested, total, len(rest), FormatHash(s.raw.hash), FormatHash(plain.raw.hash), err)
		}
	}
}
