//go:build mpi

package cluster

/*
#include <mpi.h>

static int initialize(int *provided) { return MPI_Init_thread(0, 0, MPI_THREAD_MULTIPLE, provided); }

static void getRanks(int *ranks) {
	MPI_Comm node;
	MPI_Comm_rank(MPI_COMM_WORLD, ranks), MPI_Comm_size(MPI_COMM_WORLD, ranks + 1);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, ranks[0], MPI_INFO_NULL, &node);
	MPI_Comm_rank(node, ranks + 2), MPI_Comm_size(node, ranks + 3);
	MPI_Comm_free(&node);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static int allReduce(void *values, int count, int bytes) {
	return MPI_Allreduce(MPI_IN_PLACE, values, count, bytes == 4 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static int sendBytes(void *data, int count, int to) { return MPI_Send(data, count, MPI_BYTE, to, 0, MPI_COMM_WORLD); }

static int receiveBytes(void *data, int count, int from) { return MPI_Recv(data, count, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

// probeMessage sets sender and count to -1 unless a message is pending.
static int probeMessage(int from, int *sender, int *count) {
	int isPending;
	MPI_Status status;
	const int code = MPI_Iprobe(from < 0 ? MPI_ANY_SOURCE : from, 0, MPI_COMM_WORLD, &isPending, &status);
	*sender = *count = -1;
	if (code == MPI_SUCCESS && isPending) *sender = status.MPI_SOURCE, MPI_Get_count(&status, MPI_BYTE, count);
	return code;
}

static void abortAll(int code) { MPI_Abort(MPI_COMM_WORLD, code); }
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"betanmf/internal/unsafeslice"
)

// Built reports whether this binary has MPI.
const Built = true

// maxChunkBytes is the maximum size of one MPI call, whose counts have 32 bits. A message is sent as any number of
// full chunks, followed by one shorter chunk.
var maxChunkBytes = 1 << 30

// Job is the processes that one mpirun or srun started.
type Job struct{ info RankInfo }

// Join starts MPI, and returns nil if the process was not launched as one of several. It
// must be called once, and then Leave or Abort, from the same goroutine.
func Join() (*Job, error) {
	if Launched() == nil {
		return nil, nil
	}
	runtime.LockOSThread()
	var provided C.int
	if err := toError(C.initialize(&provided)); err != nil {
		return nil, err
	}
	var ranks [4]C.int
	C.getRanks(&ranks[0])
	j := &Job{RankInfo{int(ranks[0]), int(ranks[1]), int(ranks[2]), int(ranks[3])}}
	switch {
	case j.info.Size == 1:
		return nil, errors.Join(errors.New("MPI does not see the other ranks; start them with its own mpirun, or with srun --mpi=pmix"), j.Leave())
	case provided < C.MPI_THREAD_MULTIPLE:
		return nil, errors.Join(errors.New("this MPI library does not allow threads; use Open MPI 4 or later"), j.Leave())
	}
	return j, nil
}

// Leave waits for the other processes, and finalizes MPI.
func (*Job) Leave() error { return toError(C.MPI_Finalize()) }

// Abort terminates every process with the given exit code. It does not return.
func (*Job) Abort(code int) { C.abortAll(C.int(code)) }

// RankInfo implements Group.
func (j *Job) RankInfo() RankInfo { return j.info }

// Sum32 implements Group.
func (*Job) Sum32(values []float32) error { return allReduce(values) }

// Sum64 implements Group.
func (*Job) Sum64(values []float64) error { return allReduce(values) }

func allReduce[T float32 | float64](values []T) error {
	size := int(unsafe.Sizeof(T(0)))
	for part := range slices.Chunk(values, maxChunkBytes/size) {
		if err := toError(C.allReduce(unsafe.Pointer(&part[0]), C.int(len(part)), C.int(size))); err != nil {
			return err
		}
	}
	return nil
}

// Send implements Group.
func (*Job) Send(to int, data []byte) error {
	for {
		count := min(len(data), maxChunkBytes)
		if err := toError(C.sendBytes(unsafe.Pointer(unsafe.SliceData(data)), C.int(count), C.int(to))); err != nil || count < maxChunkBytes {
			return err
		}
		data = data[count:]
	}
}

// Receive implements Group.
func (*Job) Receive(from int) (data []byte, sender int, err error) {
	for count := maxChunkBytes; count == maxChunkBytes; from = sender {
		if sender, count, err = waitForMessage(from); err != nil {
			return nil, 0, err
		}
		buffer := unsafeslice.As[byte](make([]uint64, (len(data)+count)/8+1))
		offset := copy(buffer, data)
		if err := toError(C.receiveBytes(unsafe.Pointer(&buffer[offset]), C.int(count), C.int(sender))); err != nil {
			return nil, 0, err
		}
		data = buffer[:offset+count]
	}
	return data, sender, nil
}

// waitForMessage polls for a message, with increasing sleeps. MPI's blocking wait would keep a core busy.
func waitForMessage(from int) (sender, count int, err error) {
	const spinTime, minSleep = 2 * time.Millisecond, 200 * time.Microsecond
	for startTime := time.Now(); ; {
		var sender, count C.int
		if err := toError(C.probeMessage(C.int(from), &sender, &count)); err != nil || sender >= 0 {
			return int(sender), int(count), err
		}
		if waited := time.Since(startTime); waited > spinTime {
			time.Sleep(min(max(waited/100, minSleep), 10*minSleep))
		}
	}
}

func toError(code C.int) error {
	if code == C.MPI_SUCCESS {
		return nil
	}
	var text [C.MPI_MAX_ERROR_STRING]C.char
	var length C.int
	C.MPI_Error_string(code, &text[0], &length)
	return fmt.Errorf("MPI failed: %s", C.GoStringN(&text[0], length))
}
