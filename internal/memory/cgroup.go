package memory

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// cgroupFiles names the memory controller's files in one version of cgroups.
type cgroupFiles struct {
	limit, usage string
	// reclaimableKeys are the entries of memory.stat that count in usage, and that the kernel frees on demand.
	reclaimableKeys []string
}

var (
	cgroupV1 = cgroupFiles{"memory.limit_in_bytes", "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}}
	cgroupV2 = cgroupFiles{"memory.max", "memory.current", []string{"active_file", "inactive_file", "slab_reclaimable"}}
)

// readCgroupMemory returns the lowest memory limit of this process's cgroup and its ancestors,
// and the fewest bytes that any of them has free, given the usage of all its processes.
// Both are +Inf where there is no limit. root is the root of the file system.
func readCgroupMemory(root fs.FS) (limit, free float64) {
	limit, free = math.Inf(1), math.Inf(1)
	files, directories := findCgroups(root)
	for _, dir := range directories {
		groupLimit, limited := readNumber(root, path.Join(dir, files.limit)) // which is "max" in v2 if there is none
		if !limited {
			continue
		}
		usage, _ := readNumber(root, path.Join(dir, files.usage))
		for _, fields := range readFields(root, path.Join(dir, "memory.stat")) {
			switch value, err := strconv.ParseFloat(fields[len(fields)-1], 64); {
			case err != nil:
			case slices.Contains(files.reclaimableKeys, fields[0]):
				usage -= value
			case fields[0] == "hierarchical_memory_limit": // v1 reports that of ancestors outside the mount too
				groupLimit = min(groupLimit, value)
			}
		}
		limit, free = min(limit, groupLimit), min(free, groupLimit-max(usage, 0))
	}
	return limit, free
}

// findCgroups returns the directories of this process's memory cgroup and of its mounted ancestors.
func findCgroups(root fs.FS) (files cgroupFiles, directories []string) {
	text, _ := fs.ReadFile(root, "proc/self/cgroup") // absent on other systems than Linux
	var group, fileSystem string
	for line := range strings.Lines(string(text)) {
		// A line is "ID:controllers:path". Where both versions are mounted, v1 has the controller if it lists it.
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(fields) < 3:
		case listsMemory(fields[1]):
			files, group, fileSystem = cgroupV1, fields[2], "cgroup"
		case fields[1] == "" && fileSystem == "":
			files, group, fileSystem = cgroupV2, fields[2], "cgroup2"
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\134`, `\`).Replace
	for _, fields := range readFields(root, "proc/self/mountinfo") {
		// Fields 3 and 4 are the cgroup that is mounted and the mount point. The last three are the type, the source and the options.
		if n := len(fields); n < 10 || fields[n-3] != fileSystem || fileSystem == "cgroup" && !listsMemory(fields[n-1]) {
			continue
		}
		relative, isMounted := strings.CutPrefix(strings.TrimSuffix(group, "/")+"/", strings.TrimSuffix(unescape(fields[3]), "/")+"/")
		if relative = path.Clean(relative); !isMounted || !fs.ValidPath(relative) {
			continue
		}
		for mountPoint := strings.TrimPrefix(unescape(fields[4]), "/"); ; relative = path.Dir(relative) {
			if directories = append(directories, path.Join(mountPoint, relative)); relative == "." {
				break
			}
		}
	}
	return files, directories
}

func listsMemory(commaSeparated string) bool {
	return slices.Contains(strings.Split(commaSeparated, ","), "memory")
}

// readFields returns the fields of each nonempty line of a file, or nil if it cannot be read.
func readFields(root fs.FS, name string) (lines [][]string) {
	text, _ := fs.ReadFile(root, name)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 0 {
			lines = append(lines, fields)
		}
	}
	return lines
}

func readNumber(root fs.FS, name string) (value float64, ok bool) {
	text, _ := fs.ReadFile(root, name)
	value, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	return value, err == nil
}
