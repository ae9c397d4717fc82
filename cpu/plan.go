package cpu

const (
	// minTaskSeconds is the shortest task that is worth sending to another thread.
	minTaskSeconds = 8e-6
	// minThreadSeconds is the least work in an iteration that justifies another thread.
	minThreadSeconds = 16e-6
	// Work is split into targetTaskCount tasks, or more if each still has minPanelsPerTask panels. More tasks keep
	// more cores busy, but each adds an array of sums to reduce.
	targetTaskCount, minPanelsPerTask = 64, 8
)

// taskPlan partitions a range of panels, tiles or bands into tasks.
type taskPlan struct{ panels, tasks int }

// planTasks plans for panels that take one core the given time in all.
func planTasks(panels int, seconds float64) taskPlan {
	tasks := min(panels, max(targetTaskCount, panels/minPanelsPerTask))
	return taskPlan{panels, int(max(1, min(float64(tasks), seconds/minTaskSeconds)))}
}

// getSpan returns the part that a task covers.
func (p taskPlan) getSpan(task int) (first, end int) {
	edge := func(task int) int { return int(int64(task) * int64(p.panels) / int64(p.tasks)) }
	return edge(task), edge(task + 1)
}

// isColumnBlocked reports whether an iteration passes over blocks of columns. Blocks
// of rows are read faster, but a wide matrix has too few of them to distribute,
// and each thread would hold sums the size of the larger factor.
func isColumnBlocked(m, n int) bool { return n > 4*m || n > m && m < 2048 }

// choosePoolSize returns how many of the allowed threads a pass can use, if it takes one core the given time.
func choosePoolSize(threads int, blocks taskPlan, seconds float64) int {
	return int(max(1, min(float64(min(threads, blocks.tasks)), seconds/minThreadSeconds)))
}
