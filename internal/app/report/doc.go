// Package report renders results as a self-contained HTML page, and as sparklines for a terminal.
//
// This code writes a fit's report.html:
//
//	image, err := report.ParseImage("19x19") // --image; "" gives no images
//	err = image.Check(rows, cols)            // before the fit, with the shape of the input
//	err = report.Fit(model, report.About{Input: "faces.npy", Image: image}).Write(w)
//
// Fit also accepts the model of a transform. Compare, Race and Rank return the pages for the results of package selection.
// FormatDescent returns a fit's sparkline.
//
// Other pages are built from Blocks: Table, Gallery, Card, and the figures Lines, Bars, Heatmap and Mosaic. SVG renders a
// figure as a separate file.
//
// The rules of the package:
//   - All text is untrusted: it is escaped, and control characters are replaced.
//   - The size of a rendered block is bounded, whatever the size of its data.
//   - A number that is not finite is left out of a figure.
package report
