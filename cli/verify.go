package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

type verifyResult struct {
	certify.Verdict
	Seconds float64 `json:"seconds"`
}

func verifyCommand() *cli.Command {
	timeout, results := float64(certify.DefaultTimeout), ""
	return &cli.Command{
		Name:      "verify",
		Usage:     "decide a VNN-LIB property of a network, by branch and bound",
		ArgsUsage: "NETWORK PROPERTY",
		Description: `A property describes a counterexample. The result is unsat if there is none, sat if one was found, and
otherwise timeout or unknown. The property may be gzipped, and its inputs are in the network's own order and units.

Examples:
   advgap verify net.onnx property.vnnlib --timeout 300 --results result.txt`,
		Flags: []cli.Flag{
			flags.Value("timeout", &timeout, "positive", "give up after `S` seconds (default: 60)"),
			flags.Value("results", &results, "", "also write the result as a `FILE` in VNN-COMP's format"),
			overwriteFlag(nil),
			flags.JSON(),
		},
		Action: flags.Expecting("", func(c *cli.Context) error {
			if err := certify.CheckTimeout(timeout); err != nil {
				return err
			}
			began := time.Now()
			ctx, cancel := context.WithTimeout(c.Context, time.Duration(timeout*float64(time.Second)))
			defer cancel()
			verdict, err := verify(ctx, c.Args().Get(0), c.Args().Get(1))
			if err == nil && results != "" {
				err = atomicfile.WriteBytes(results, []byte(competitionResult(verdict)))
			}
			if err != nil {
				return err
			}
			out := verifyResult{*verdict, time.Since(began).Seconds()}
			return show(c, out, out.print)
		}),
	}
}

func verify(ctx context.Context, network, property string) (verdict *certify.Verdict, _ error) {
	file, err := os.Open(property)
	if err != nil {
		return nil, fault.Newf("%w", err)
	}
	defer file.Close()
	err = torch.Run(torch.CPU, func(s *torch.Session) error {
		m, err := checkpoint.Options{}.Open(s, network)
		if err != nil {
			return err
		}
		if err = m.Need(checkpoint.Graph, "verify"); err == nil && m.Signature.SingleOutput {
			err = fault.Newf("it has one output, and verify takes networks of two or more")
		} else if err == nil {
			err = certify.CheckUnrolled(m.Architecture)
		}
		if err != nil {
			return fault.In(network, err)
		}
		if verdict, err = certify.Verify(ctx, s, m.Network, m.Images, file); fault.Is(err) {
			return fault.In(property, err)
		}
		return err
	})
	return verdict, err
}

// competitionResult is the verdict on a line and, after sat, the assignment.
func competitionResult(v *certify.Verdict) string {
	if v.Result != certify.Sat {
		return string(v.Result) + "\n"
	}
	var pairs []string
	for kind, values := range [][]float64{v.Counterexample, v.Outputs} {
		for i, value := range values {
			pairs = append(pairs, fmt.Sprintf("(%c_%d %s)", "XY"[kind], i, strconv.FormatFloat(value, 'f', -1, 64)))
		}
	}
	return "sat\n(" + strings.Join(pairs, "\n ") + ")\n"
}

func (out verifyResult) print(w io.Writer) {
	meaning := map[certify.Answer]string{
		certify.Unsat:    "No counterexample exists, so the property holds",
		certify.Sat:      "There is a counterexample, which --results and --json give",
		certify.TimedOut: "There is neither a proof nor a counterexample yet; try a longer --timeout",
		certify.Unknown:  "A part of the box is too close to call, so there is neither a proof nor a counterexample",
	}
	fmt.Fprintf(w, "%s\n%s (%.1f s, %d subdomains).\n", out.Result, meaning[out.Result], out.Seconds, out.Subdomains)
}
