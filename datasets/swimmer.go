package datasets

import (
	"fmt"

	"betanmf/matrix"
)

const (
	swimmerSide = 32
	limbLength  = 5

	spine, shoulders, hips = 15, 10, 21
)

// pixel is a position in an image, or a step between two.
type pixel struct{ y, x int }

// limbs gives each limb's joint, and the direction that points away from the torso.
var limbs = [4]struct{ joint, outwards pixel }{
	{pixel{shoulders, spine - 1}, pixel{-1, -1}}, {pixel{shoulders, spine + 1}, pixel{-1, 1}},
	{pixel{hips, spine - 1}, pixel{1, -1}}, {pixel{hips, spine + 1}, pixel{1, 1}},
}

// poses are the directions of a limb, in steps outwards.
var poses = [4]pixel{{1, 0}, {1, 1}, {0, 1}, {-1, 1}}

// generateSwimmer draws a torso with every combination of four limbs in four poses: 256
// images of zeros and ones, one to a row. No two of the 17 parts share a pixel.
// An image's label gives its limbs' poses, as in "pose1423".
func generateSwimmer(p matrix.Precision) *matrix.Dense {
	const images = 4 * 4 * 4 * 4
	x := matrix.Zeros(images, swimmerSide*swimmerSide, p)
	for image := range images {
		draw := func(y, column int) { x.Set(image, y*swimmerSide+column, 1) }
		for y := shoulders; y <= hips; y++ {
			draw(y, spine)
		}
		label := "pose"
		for l, limb := range limbs {
			pose := image >> (2 * (len(limbs) - 1 - l)) % len(poses)
			for step := range 1 + limbLength { // the joint is part of the torso
				draw(limb.joint.y+step*poses[pose].y*limb.outwards.y, limb.joint.x+step*poses[pose].x*limb.outwards.x)
			}
			label += fmt.Sprint(pose + 1)
		}
		x.RowLabels = append(x.RowLabels, label)
	}
	for i := range swimmerSide * swimmerSide {
		x.ColLabels = append(x.ColLabels, fmt.Sprintf("y%02dx%02d", i/swimmerSide+1, i%swimmerSide+1))
	}
	return x
}
