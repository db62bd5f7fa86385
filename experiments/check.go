package experiments

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/progress"
)

// check opens the data and the outside models that jobs read, each once.
func (w *worker) check(ctx context.Context, jobs []*job) error {
	var notes, warnings []string // held back, so that a refusal stays one line
	checked := map[any]bool{}
	once := func(key any, check func() error) error {
		if checked[key] {
			return nil
		}
		checked[key] = true
		return w.session.Scope(check)
	}
	for _, j := range jobs {
		_, work := j.Settings.work()
		models, sources := work.inputs()
		d, err := w.dataset(ctx, sources[0].dataRef)
		if err != nil {
			return err
		}
		warnings = append(warnings, d.Warnings...)
		if !checked[d] && !w.quiet && d.Preprocessing != (data.Preprocessing{}) {
			notes = append(notes, fmt.Sprintf("%s: images are %v", d.path, d.Preprocessing))
		}
		checked[d] = true
		for _, src := range sources {
			err = cmp.Or(err, once(src.attackedBy(""), func() error {
				_, _, err := d.positions(src)
				if err == nil {
					notes, warnings = addNew(notes, d.sampleNote(src), d.unsplitNote(src)), append(warnings, d.seenWarning(src))
				}
				return err
			}))
		}
		_, split := d.split(sources[0].Part)
		for _, m := range models {
			if m.Job == "" && split != nil {
				err = cmp.Or(err, once([2]any{m, d}, func() error { return w.checkModel(ctx, m, d, split) }))
			}
		}
		if err = cmp.Or(err, ctx.Err(), w.session.Scope(func() error { return work.check(ctx, w) })); err != nil {
			return err
		}
		if c := j.Settings.Certify; c != nil {
			if err := once([2]any{c.Model, c.Method}, func() error { return w.checkCertifiable(ctx, c, d, jobs) }); err != nil {
				return err
			}
		}
		if e := j.Settings.Eval; e != nil {
			if err := once([2]any{e.Model, canonical(e.Attack)}, func() error { return w.checkInside(ctx, e, d, jobs) }); err != nil {
				return err
			}
		}
	}
	for _, note := range notes {
		progress.Printf(ctx, "%s", note)
	}
	for _, warning := range warnings {
		w.warn(ctx, warning)
	}
	return nil
}
