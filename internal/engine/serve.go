package engine

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/advgap/advgap/internal/fault"
)

// A Handler does the job of a request.
type Handler func(context.Context, Request) error

// Serve is the worker's side of [Queue.Dispatch]. start sets the worker up, and calls serve, which does
// the jobs that it is sent until in or ctx ends, or one fails: a failure can leave a GPU unusable
// to the process. The cause goes to out, and is not returned. If start fails before it calls serve, the worker retires.
func Serve(ctx context.Context, in io.Reader, out io.Writer, start func(serve func(Handler) error) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	requests := make(chan Request, 1)
	go func() {
		defer cancel()
		for decoder := json.NewDecoder(in); ; {
			var asked Request
			if decoder.Decode(&asked) != nil {
				return
			}
			requests <- asked
		}
	}()
	replies := json.NewEncoder(out)
	started := false
	if err := start(func(do Handler) error { started = true; return serve(ctx, requests, replies, do) }); err != nil {
		return replies.Encode(reply{Failure: err.Error(), BadInput: fault.Is(err), Unusable: !started})
	}
	return nil
}

func serve(ctx context.Context, requests <-chan Request, replies *json.Encoder, do Handler) error {
	for {
		var asked Request
		select {
		case <-ctx.Done():
			return nil
		case asked = <-requests:
		}
		err := do(ctx, asked)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ending with no reply is what tells of an interruption.
		}
		if err != nil && !errors.Is(err, ErrBusy) {
			return err
		}
		if err := replies.Encode(reply{Busy: err != nil}); err != nil {
			return err
		}
	}
}
