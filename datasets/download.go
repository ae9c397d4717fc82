package datasets

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"betanmf/internal/atomicfile"
)

// download fetches a file to path. The files are small, so each is buffered in memory until it has been verified,
// and a failure writes nothing to disk.
func (s Store) download(ctx context.Context, f File, path string) error {
	timeout := cmp.Or(s.Timeout, defaultTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("it timed out, with nothing received for %v", timeout)) })
	defer watchdog.Stop()
	body := &progressBuffer{report: func(bytes int64) {
		if watchdog.Reset(timeout); s.Progress != nil {
			s.Progress(f, bytes)
		}
	}}
	body.report(0)

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL(s.Mirror), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server returned %s", response.Status)
	}
	if err := f.copyVerified(body, response.Body); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { _, err := body.data.WriteTo(w); return err })
}

// progressBuffer is a buffer that reports its total size at every write.
type progressBuffer struct {
	data   bytes.Buffer
	report func(bytes int64)
}

func (a *progressBuffer) Write(p []byte) (int, error) {
	a.report(int64(a.data.Len() + len(p)))
	return a.data.Write(p)
}
