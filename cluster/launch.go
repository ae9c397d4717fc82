package cluster

import (
	"os"
	"strconv"
)

// Launched returns the rank and the size that an MPI launcher assigned to this process, or nil unless it is one of
// several. Slurm's tasks count only under srun --mpi=pmix.
func Launched() *RankInfo {
	for _, names := range [][2]string{{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"}, {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"}, {"PMI_RANK", "PMI_SIZE"}} {
		rank, errRank := strconv.Atoi(os.Getenv(names[0]))
		if size, _ := strconv.Atoi(os.Getenv(names[1])); errRank == nil && size > 1 {
			return &RankInfo{Rank: rank, Size: size}
		}
	}
	return nil
}
