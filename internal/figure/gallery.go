package figure

import (
	"image"

	xdraw "golang.org/x/image/draw"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Strip is pictures side by side, over one label.
type Strip struct {
	Label    string
	Pictures []image.Image // all of one size, one for each heading
}

// Gallery lays strips out in rows of two. The headings name each strip's pictures.
func Gallery(headings []string, strips []Strip) Figure {
	const columns, between, within, line = 2, 8, 1, 15
	pitch := (columnWidth + between) / columns
	width := (pitch-between+within)/vg.Length(len(headings)) - within
	size := strips[0].Pictures[0].Bounds().Size()
	height := min(width*vg.Length(size.Y)/vg.Length(size.X), 2*width)
	rows := (len(strips) + columns - 1) / columns

	return Figure{pitch*vg.Length(min(columns, len(strips))) - between, vg.Length(rows)*(height+line) + 4, func(c draw.Canvas) {
		for i, strip := range strips {
			left, bottom := c.Min.X+vg.Length(i%columns)*pitch, c.Max.Y+7-vg.Length(i/columns+1)*(height+line)
			for j, picture := range strip.Pictures {
				x := left + vg.Length(j)*(width+within)
				c.DrawImage(rectangle(x, bottom, width, height), enlarged(picture))
				if i < columns {
					c.FillText(lettering(small, text.XCenter, text.YTop), vg.Point{X: x + width/2, Y: c.Max.Y}, fitAll(headings, small, width)[j])
				}
			}
			under := vg.Point{X: left + (pitch-between)/2, Y: bottom - 2}
			c.FillText(lettering(normal, text.XCenter, text.YTop), under, fit(strip.Label, normal, pitch-between))
		}
	}}
}

// enlarged repeats each pixel, so that viewers that smooth an image leave its pixels crisp.
func enlarged(picture image.Image) image.Image {
	const side = 192
	size := picture.Bounds().Size()
	large := image.NewRGBA(image.Rectangle{Max: size.Mul(max(1, side/max(size.X, size.Y)))})
	xdraw.NearestNeighbor.Scale(large, large.Bounds(), picture, picture.Bounds(), xdraw.Src, nil)
	return large
}

// A Captioned picture has a few words under it.
type Captioned struct {
	Picture image.Image
	Caption string
}

// Sheet lays rows of pictures out under their headings, at the width of a column. The pictures are all of one size.
func Sheet(headings []string, rows [][]Captioned) Figure {
	const between, line = 4, 14
	width := (columnWidth+between)/vg.Length(len(headings)) - between
	size := rows[0][0].Picture.Bounds().Size()
	height := min(width*vg.Length(size.Y)/vg.Length(size.X), 2*width)
	return Figure{columnWidth, vg.Length(len(rows))*(height+line) + line - 2, func(c draw.Canvas) {
		write := func(column int, top vg.Length, words string) {
			at := vg.Point{X: c.Min.X + vg.Length(column)*(width+between) + width/2, Y: top}
			c.FillText(lettering(normal, text.XCenter, text.YTop), at, fit(words, normal, width))
		}
		for j, heading := range headings {
			write(j, c.Max.Y, heading)
			for i, row := range rows {
				bottom := c.Max.Y + 2 - vg.Length(i+1)*(height+line)
				c.DrawImage(rectangle(c.Min.X+vg.Length(j)*(width+between), bottom, width, height), enlarged(row[j].Picture))
				write(j, bottom-2, row[j].Caption)
			}
		}
	}}
}
