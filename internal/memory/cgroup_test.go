package memory

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCgroupMemoryCountsEveryProcessAndAncestor(t *testing.T) {
	const (
		mountV2 = "30 25 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
		mountV1 = "31 25 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 25 0:28 / /cg1 rw - cgroup cgroup rw,memory\n"
	)
	unlimited := math.Inf(1)
	for name, c := range map[string]struct {
		cgroup, mountinfo string
		files             map[string]string
		limit, free       float64
	}{
		"no cgroups":       {"", "", nil, unlimited, unlimited},
		"v2 without limit": {"0::/job\n", mountV2, map[string]string{"cg/job/memory.max": "max\n", "cg/job/memory.current": "700\n"}, unlimited, unlimited},
		"v2 with page cache and tmpfs": {"0::/job\n", mountV2, map[string]string{
			"cg/job/memory.max": "1000\n", "cg/job/memory.current": "900\n",
			"cg/job/memory.stat": "anon 400\nfile 490\nshmem 100\ninactive_file 300\nactive_file 90\nslab_reclaimable 10\n",
		}, 1000, 500},
		"v2 with a fuller parent": {"0::/user/job/step\n", mountV2, map[string]string{
			"cg/user/job/step/memory.max": "max\n", "cg/user/job/memory.max": "1000\n", "cg/user/job/memory.current": "100\n",
			"cg/user/memory.max": "4000\n", "cg/user/memory.current": "3800\n",
		}, 1000, 200},
		"v2 in a cgroup namespace": {"0::/\n", mountV2, map[string]string{"cg/memory.max": "1000\n", "cg/memory.current": "250\n"}, 1000, 750},
		"v2 outside the namespace": {"0::/../other\n", mountV2, map[string]string{"cg/memory.max": "1000\n"}, unlimited, unlimited},
		"v1 beside v2": {"4:memory:/slurm/job\n1:cpu:/\n0::/\n", mountV2 + mountV1, map[string]string{
			"cg1/slurm/job/memory.limit_in_bytes": "9223372036854771712\n", "cg1/slurm/job/memory.usage_in_bytes": "50\n",
			"cg1/slurm/memory.limit_in_bytes": "1000\n", "cg1/slurm/memory.usage_in_bytes": "900\n",
			"cg1/slurm/memory.stat": "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n",
		}, 1000, 400},
		"v1 in a container with a limit outside its mount": {"4:memory:/pod/a b\n", `32 25 0:28 /pod/a\040b /cg1 ro - cgroup cgroup rw,memory`, map[string]string{
			"cg1/memory.limit_in_bytes": "9223372036854771712\n", "cg1/memory.usage_in_bytes": "300\n", "cg1/memory.stat": "hierarchical_memory_limit 1000\n",
		}, 1000, 700},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}, "proc/self/mountinfo": {Data: []byte(c.mountinfo)}}
		for path, content := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(content)}
		}
		if limit, free := readCgroupMemory(root); limit != c.limit || free != c.free {
			t.Errorf("%s: the limit is %g with %g free, expected %g with %g free", name, limit, free, c.limit, c.free)
		}
	}
}
