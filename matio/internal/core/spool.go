package core

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// Spool is the directory of a conversion's temporary files. A reader that is given one writes the entries there as it
// parses them, and returns a *matrix.Blocks.
type Spool struct {
	Context context.Context
	Dir     string

	mu    sync.Mutex
	files []*os.File
}

// Create returns a new file, which exists until Remove is called.
func (s *Spool) Create() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := os.OpenFile(filepath.Join(s.Dir, strconv.Itoa(len(s.files))), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	s.files = append(s.files, f)
	return f, nil
}

// CreateVector returns an empty vector. Its file is unlinked, so closing it frees the disk space.
func (s *Spool) CreateVector(name string, t Dtype) (FileVector, error) {
	f, err := s.Create()
	if err == nil {
		_ = os.Remove(f.Name()) // this fails on Windows, where Remove deletes the file
	}
	return FileVector{Name: name, Dtype: t, File: &SharedFile{File: f}}, err
}

// CopyVector copies v to a new file of the spool.
func (s *Spool) CopyVector(v Vector) (FileVector, error) {
	n, err := s.CreateVector(v.Name, v.Dtype)
	if n.Length = v.Length; err == nil {
		_, err = copyWithContext(s.Context, n.File.File, v.Reader, nil)
	}
	return n, err
}

func (s *Spool) Remove() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		_ = f.Close() // the content is discarded
	}
	return os.RemoveAll(s.Dir)
}
