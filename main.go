// Command betanmf factorizes a nonnegative matrix under any β-divergence.
package main

import (
	"os"

	"betanmf/internal/app/cli"
)

func main() { os.Exit(cli.Main()) }
