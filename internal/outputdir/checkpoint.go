package outputdir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"betanmf/internal/inputerror"
)

// A checkpoint file consists of checkpointLine, with the format version and the hash of the remainder; one line of JSON; and the
// state. docs/checkpoints.md defines it.
const (
	checkpointMagic  = "betanmf checkpoint "
	checkpointLine   = checkpointMagic + "%d %s\n"
	checkpointFormat = 1
)

// ErrForeignFile marks a file that has a checkpoint's name, and that betanmf did not write.
var ErrForeignFile = errors.New("already exists, and betanmf did not write it")

// Checkpoint describes a run that has not yet written its output directory.
type Checkpoint struct {
	Version string `json:"version"`
	Command string `json:"command"`
	// Flags are as in Unfinished.
	Flags map[string]string `json:"flags"`
	// Force says that the run may replace a result in its directory.
	Force bool `json:"force"`
	// Resumes is the relative path from the run's directory to the one that it resumed, or "".
	Resumes string `json:"resumes"`
	// Storage is the fit's nmf.Options.Storage. GivenStart says that the fit was initialized from given factors.
	Storage    string `json:"storage"`
	GivenStart bool   `json:"given_start"`
	// Until there is a state, the sources have only their names, paths and flags.
	Settings
	// State is empty if the run has none yet.
	State []byte `json:"-"`
}

// getCheckpointPath returns the path of dir's existing checkpoint, or else the path for a new one.
func getCheckpointPath(dir string) string {
	inside, beside := filepath.Join(dir, stagePrefix+"checkpoint"), filepath.Clean(dir)+".checkpoint"
	if exists(inside) || exists(dir) && !exists(beside) {
		return inside
	}
	return beside
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ReadCheckpoint returns the checkpoint of the run whose output directory is dir, or nil if there is none.
func ReadCheckpoint(dir string) (*Checkpoint, error) {
	path := getCheckpointPath(dir)
	info, err := os.Lstat(path)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 { // a power failure can truncate a checkpoint that had no state
		return nil, nil
	}
	var data []byte
	if info.Mode().IsRegular() {
		if data, err = os.ReadFile(path); err != nil {
			return nil, inputerror.Errorf("cannot read the checkpoint %s (%w)", path, stripPath(err))
		}
	}
	if !bytes.HasPrefix(data, []byte(checkpointMagic)) {
		return nil, inputerror.Errorf("%s %w; move it, or choose another directory with {Output}", path, ErrForeignFile)
	}
	c, format, hash := &Checkpoint{}, 0, ""
	_, _ = fmt.Fscanf(bytes.NewReader(data), checkpointLine, &format, &hash) // on failure, the hash check below fails
	_, rest, _ := bytes.Cut(data, []byte("\n"))
	text, state, _ := bytes.Cut(rest, []byte("\n"))
	if format > checkpointFormat {
		return nil, inputerror.Errorf("the checkpoint %s is in format %d, and this betanmf reads up to format %d; use the newer betanmf", path, format, checkpointFormat)
	}
	if hash != hashBytes(rest) || json.Unmarshal(text, c) != nil {
		return nil, inputerror.Errorf("the checkpoint %s is damaged; restore it or remove it", path)
	}
	c.State, c.Force = state, c.Force || exists(path+movingSuffix)
	return c, nil
}

func (c *Checkpoint) write(w io.Writer) error {
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	text = append(text, '\n')
	h := xxh3.New()
	_, _ = h.Write(text) // writing to a hash cannot fail
	_, _ = h.Write(c.State)
	if _, err := fmt.Fprintf(w, checkpointLine+"%s", checkpointFormat, formatHash(h), text); err != nil {
		return err
	}
	return newBytesWriter(c.State, nil)(w)
}
