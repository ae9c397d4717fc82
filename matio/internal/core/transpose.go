package core

import "betanmf/matrix"

// Transpose copies the column-major height×width block columns into rows, which has the given stride. It copies through
// a tile, because a power-of-two stride would cause cache conflicts.
func Transpose[T matrix.Float](rows []T, stride int, columns []T, height, width int) {
	const tall, wide = 32, 128
	var tile [tall][wide + 16]T
	for i := 0; i < height; i += tall {
		for j := 0; j < width; j += wide {
			h, w := min(tall, height-i), min(wide, width-j)
			for c := range w {
				column := columns[(j+c)*height+i:][:h]
				if h < tall {
					for r, v := range column {
						tile[r][c] = v
					}
					continue
				}
				for r, v := 0, (*[tall]T)(column); r < tall; r += 4 {
					tile[r][c], tile[r+1][c], tile[r+2][c], tile[r+3][c] = v[r], v[r+1], v[r+2], v[r+3]
				}
			}
			for r := range h {
				copy(rows[(i+r)*stride+j:], tile[r][:w])
			}
		}
	}
}
