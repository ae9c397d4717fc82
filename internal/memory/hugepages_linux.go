package memory

import "golang.org/x/sys/unix"

// AdviseHugePages requests huge pages for a large b, since page faults dominate the time of a binary read. A failure is harmless.
func AdviseHugePages(b []byte) {
	if len(b) >= 8<<20 {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE)
	}
}
