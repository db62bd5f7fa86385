package certify

import (
	"context"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

const (
	formValues = 1 << 21 // in one form, which is what bounds CROWN's memory
	fewRows    = 128     // are not worth a backward pass of their own
)

// A crown is CROWN under way on one batch.
type crown struct {
	network
	session     *torch.Session
	known       map[*graph.Node]interval
	relaxations map[*graph.Node]relaxation
}

// A row is a sum of one node's values for one image, each with its sign.
type row struct {
	image       int
	plus, minus int // places in the node, in C, H, W order; −1 is none
}

// crown returns a lower bound on z_y − z_j for each image and class, which is never below IBP's.
func (net network) crown(ctx context.Context, input interval, y *torch.Tensor, done progress.Part) (*torch.Tensor, error) {
	input.clean = nil
	c := crown{net, y.Session(), map[*graph.Node]interval{net.Nodes[0]: input}, map[*graph.Node]relaxation{}}
	body, spent, total := net.body(), 0.0, net.marginCost()
	for _, n := range net.Nodes[1:] {
		total += net.narrowingCost(n)
	}
	for i, n := range net.Nodes[1:] {
		rule := rules[n.Op.Kind()]
		if cost := net.narrowingCost(n); cost > 0 {
			if err := c.narrow(ctx, n.Inputs[0], rule.loose, done.Between(spent/total, (spent+cost)/total)); err != nil {
				return nil, err
			}
			spent += cost
		}
		c.relaxations[n] = rule.relax(net, n, c.known[n.Inputs[0]])
		if i < len(body) {
			net.enclose(n, c.known)
		}
	}
	classes := net.Output().Shape[0]
	var rows []row
	for image, label := range torch.Values[int](y) {
		for j := range classes {
			rows = append(rows, row{image, label, j})
		}
	}
	least, err := c.least(ctx, net.Output(), rows, done.Between(spent/total, 1))
	if err != nil {
		return nil, err
	}
	return torch.New(c.session, least, y.Len(), classes).Maximum(net.differences(c.known, y)), nil
}

// isExact reports whether a node is the input or its first layer, whose interval a backward pass would not narrow.
func isExact(n *graph.Node) bool {
	if _, isAffine := n.Op.(graph.Affine); isAffine {
		n = n.Inputs[0]
	}
	if _, isFlatten := n.Op.(graph.Flatten); isFlatten {
		n = n.Inputs[0]
	}
	return n.Inputs == nil
}

// narrow bounds a node's loose values by their own backward passes. The side nearer to zero comes first, as it often makes the other needless.
// IBP's bounds are replaced even where they are better, since the slopes that they would choose can be worse.
func (c *crown) narrow(ctx context.Context, n *graph.Node, loose func(interval) *torch.Tensor, done progress.Part) error {
	v, size := c.known[n], number.Product(n.Shape)
	shape, plane := v.low.Shape(), size/n.Shape[0]
	low, high := torch.Values[float64](v.low), torch.Values[float64](v.high)
	positive := torch.Values[bool](v.middle().Gt(0))
	marked := loose(v)
	for side, first := range []bool{true, false} {
		var rows []row
		marks := torch.Values[bool](marked)
		for pixel := range plane {
			for image := range shape[0] {
				for place := pixel; place < size; place += plane {
					if at := image*size + place; marks[at] && positive[at] == first {
						rows = append(rows, row{image, place, -1})
					} else if marks[at] {
						rows = append(rows, row{image, -1, place})
					}
				}
			}
		}
		least, err := c.least(ctx, n, rows, done.Between(float64(side)/2, float64(side+1)/2))
		if err != nil {
			return err
		}
		for i, r := range rows {
			if r.plus >= 0 {
				low[r.image*size+r.plus] = least[i]
			} else {
				high[r.image*size+r.minus] = -least[i]
			}
		}
		v.low, v.high = torch.New(c.session, low, shape...), torch.New(c.session, high, shape...)
		marked = marked.And(loose(v))
	}
	c.known[n] = v
	return nil
}

// least returns a lower bound on each row of a node. Rows of one pixel must be adjacent, as they share a window.
func (c *crown) least(ctx context.Context, n *graph.Node, rows []row, done progress.Part) (least []float64, _ error) {
	start, bound := n, func(rows []row) *torch.Tensor { return c.backward(n, c.form(n, rows)) }
	if n == c.Output() && len(c.body()) < len(c.Nodes)-1 {
		start, bound = n.Inputs[0], c.throughLast
	}
	widest := 1
	for _, other := range c.Nodes[:slices.Index(c.Nodes, start)+1] {
		widest = max(widest, number.Product(other.Shape))
	}
	plane := number.Product(n.Shape[1:])
	pixel := func(r row) int { return max(r.plus, r.minus) % plane }
	for len(rows) > 0 && ctx.Err() == nil {
		end := 1
		for end < min(len(rows), formValues/widest) && (end < fewRows || pixel(rows[end]) == pixel(rows[end-1])) {
			end++
		}
		c.session.Do(func() { least = append(least, torch.Values[float64](bound(rows[:end]))...) })
		rows = rows[end:]
		done(float64(len(least)) / float64(len(least)+len(rows)))
	}
	return least, ctx.Err()
}

// throughLast bounds differences of a last linear layer's outputs. Each starts as the difference of two of its rows,
// since a form over all the classes for each class would cost their square.
func (c *crown) throughLast(rows []row) *torch.Tensor {
	last := c.Output()
	var images, plus, minus []int
	for _, r := range rows {
		images, plus, minus = append(images, r.image), append(plus, r.plus), append(minus, r.minus)
	}
	difference := func(t *torch.Tensor) *torch.Tensor {
		return t.IndexSelect(0, torch.New(c.session, plus)).Sub(t.IndexSelect(0, torch.New(c.session, minus)))
	}
	least := c.backward(last.Inputs[0], form{a: planar(difference(c.weights[last.Name()+".weight"])), images: torch.New(c.session, images)})
	if bias := c.weights[last.Name()+".bias"]; bias != nil {
		return least.Add(difference(bias))
	}
	return least
}

// form writes rows in the least window that holds them.
func (c *crown) form(n *graph.Node, rows []row) form {
	shape := append(slices.Clone(n.Shape), 1, 1)[:3]
	locate := func(place int) (channel, y, x int) {
		return place / (shape[1] * shape[2]), place / shape[2] % shape[1], place % shape[2]
	}
	top, left, bottom, right := shape[1], shape[2], 0, 0
	for _, r := range rows {
		_, y, x := locate(max(r.plus, r.minus))
		top, left, bottom, right = min(top, y), min(left, x), max(bottom, y+1), max(right, x+1)
	}
	height, width := bottom-top, right-left
	a, images := make([]float64, len(rows)*shape[0]*height*width), make([]int, len(rows))
	add := func(i, place int, sign float64) {
		if channel, y, x := locate(place); place >= 0 {
			a[((i*height+y-top)*width+x-left)*shape[0]+channel] += sign
		}
	}
	for i, r := range rows {
		images[i] = r.image
		add(i, r.plus, 1)
		add(i, r.minus, -1)
	}
	return form{torch.New(c.session, a, len(rows), height, width, shape[0]).Permute(0, 3, 1, 2), top, left, torch.New(c.session, images)}
}

// backward carries a form from its node to the input, and returns each row's lower bound.
func (c *crown) backward(from *graph.Node, f form) *torch.Tensor {
	s, end := c.session, slices.Index(c.Nodes, from)
	total, waiting := s.Full(torch.Float64, 0, f.a.Len()), map[*graph.Node]form{from: f}
	slots := map[*graph.Node]*torch.Tensor{} // so that each step's scope frees all but what waits
	for _, n := range slices.Backward(c.Nodes[1 : end+1]) {
		if waiting[n].a == nil {
			continue
		}
		for _, in := range n.Inputs {
			if slots[in] == nil {
				slots[in] = s.Slot()
			}
		}
		s.Do(func() {
			inputs, constant := c.relaxations[n](waiting[n])
			if constant != nil {
				total.Set(total.Add(constant))
			}
			for i, in := range n.Inputs {
				if sum := waiting[in].plus(inputs[i]); sum.a != nil {
					slots[in].Set(sum.a)
					waiting[in] = sum.with(slots[in])
				}
			}
		})
		waiting[n].a.Set(f.images)
	}
	if atInput := waiting[c.Nodes[0]]; atInput.a != nil {
		return total.Add(atInput.least(c.known[c.Nodes[0]]))
	}
	return total
}
