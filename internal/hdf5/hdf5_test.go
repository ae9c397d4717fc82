package hdf5

import (
	"errors"
	"strings"
	"testing"

	"betanmf/internal/inputerror"
)

// Package matio tests the reading of files.

func TestAbsentLibraryGivesTheInstallCommand(t *testing.T) {
	t.Setenv(Variable, "/nowhere/libhdf5.so")
	if err := load(listLibraryNames()); !errors.Is(err, inputerror.ErrInput) || !strings.Contains(err.Error(), "apt install") || !strings.Contains(err.Error(), "/nowhere") {
		t.Error(err)
	}
}

func TestLZF(t *testing.T) {
	for compressed, expected := range map[string]string{"\x01ab\x20\x01": "ababa", "\x00a\xe0\x01\x00": strings.Repeat("a", 11), "\x02ab": "", "\x00a\x20\x01": "", "\x00a\xe0\x01": ""} {
		if got, err := decodeLZF([]byte(compressed)); string(got) != expected || (err != nil) != (expected == "") {
			t.Errorf("%q gave %q, %v", compressed, got, err)
		}
	}
}

func FuzzLZF(f *testing.F) {
	f.Add([]byte("\x01ab\x20\x01\xe0\x01\x00"))
	f.Fuzz(func(t *testing.T, compressed []byte) {
		if decoded, _ := decodeLZF(compressed); len(decoded) > 88*len(compressed) {
			t.Errorf("%d bytes gave %d", len(compressed), len(decoded))
		}
	})
}
