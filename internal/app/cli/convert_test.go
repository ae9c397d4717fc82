package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"

	"betanmf/internal/hdf5"
)

func TestConvertedFileGivesTheSameFit(t *testing.T) {
	if err := hdf5.Load(); err != nil {
		t.Skip(err)
	}
	const gct = "#1.2\n3\t3\nName\tDescription\ta\tb\tc\np\t-\t1\t2\t3\nq\t-\t4\t5\t7\nr\t-\t2\t0\t1\n"
	for _, table := range []string{positive, gct, "1.5,2.5,0.5\n4.5,0.25,6.5\n0.5,3.5,1.5\n"} {
		enterTempDirectory(t, table)
		assertContains(t, expectExit(t, 0, "convert x.csv y.h5ad").stdout, "dense AnnData matrix of float32")
		expectExit(t, 0, "fit x.csv -k 2 --device cpu")
		expectExit(t, 0, "fit y.h5ad -k 2 --device cpu")
		for _, name := range []string{"/W.csv", "/H.csv"} {
			if got, expected := readFile(t, "y.fit"+name), readFile(t, "x.fit"+name); got != expected {
				t.Errorf("got\n%swant\n%s", got, expected)
			}
		}
	}
}

func TestConvertOverwritesOnlyWithForce(t *testing.T) {
	enterTempDirectory(t, positive)
	if r := runCommandLine(t.Context(), strings.NewReader(positive), "convert - -o y.npy -q"); r.code != 0 || r.stdout != "" || !strings.Contains(r.stderr, "no labels") {
		t.Fatal(r)
	}
	first := readFile(t, "y.npy")
	if err := os.Mkdir("directory.npy", 0o700); err != nil {
		t.Fatal(err)
	}
	for line, part := range map[string]string{
		"x.csv y.npy": "--force", "y.npy ./y.npy --force": "is an input", "x.csv directory.npy --force": "not a regular file", "x.csv y.csv": ".h5ad",
		"x.csv": "one output", "x.csv a.npy -o b.npy": "one output", "x.csv no/y.npy": "cannot write", "absent y.npy --force": "absent",
		"x.csv y.npy --force --window 8": "WAV", "x.csv y.npy --force --threads -1": "--threads is -1",
	} {
		expectExit(t, 2, "convert "+line, part)
	}
	if left, _ := os.ReadDir("."); len(left) != 3 || readFile(t, "y.npy") != first {
		t.Errorf("a refusal left %v", left)
	}
	if expectExit(t, 0, "convert x.csv y.npy --force --precision f64"); readFile(t, "y.npy") == first {
		t.Error("--force did not replace the file")
	}
}

func TestInterruptedConversionLeavesNothing(t *testing.T) {
	enterTempDirectory(t, positive)
	ctx, interrupt := context.WithCancel(t.Context())
	silent, w := io.Pipe()
	defer w.Close() //nolint:errcheck // it cannot fail
	go func() {
		_, _ = io.WriteString(w, strings.Repeat("1.5,2.5\n", 300_000))
		interrupt()
	}()
	r := runCommandLine(ctx, silent, "convert - y.npy")
	if left, _ := os.ReadDir("."); r.code != exitInterrupted || len(left) != 1 {
		t.Errorf("%+v left %v", r, left)
	}
}
