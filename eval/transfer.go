package eval

import (
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/torch"
)

// Transfer makes a pass, and shows its examples to each target. It returns the pass's outcome, and each
// target's transfer rate: its error on the examples, among the images that it classifies correctly when clean.
func (p Pass) Transfer(ctx context.Context, s *torch.Session, images *data.Images, targets ...attacks.Classifier) (*Outcome, []Rate, error) {
	p.Keep = true
	own, err := p.Run(ctx, s, images)
	if err != nil {
		return nil, nil, err
	}
	rates := make([]Rate, len(targets))
	for i, target := range targets {
		onTarget := Pass{Model: target, BatchSize: p.BatchSize}
		clean, err := onTarget.Run(ctx, s, images)
		if err != nil {
			return nil, nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		attacked, err := onTarget.Run(ctx, s, own.Examples)
		if err != nil {
			return nil, nil, fmt.Errorf("target %d: %w", i+1, err)
		}
		rates[i] = ErrorRate(attacked, clean)
	}
	return own, rates, nil
}
