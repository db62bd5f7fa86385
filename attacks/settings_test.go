package attacks

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func parse(t *testing.T, text string) (c Settings) {
	t.Helper()
	testkit.OK(t, json.Unmarshal([]byte(text), &c))
	return c
}

// Jobs are known by this JSON, so equal attacks must give equal text.
func TestResolvedSettings(t *testing.T) {
	const pgd = `{"name":"pgd","norm":"l2","eps":"5%","steps":15}`
	for typed, want := range map[string]string{
		`{}`:                        `{"name":"none"}`,
		`{"exhaustive":true}`:       `{"name":"none"}`,
		`{"name":"PGD","eps":"5%"}`: pgd,
		`{"name":"pgd","eps":"5%","restarts":1,"loss":"CE","exhaustive":true}`: pgd,
		`{"name":"pgd","eps":"1","restarts":2,"target_class":"03"}`:            `{"name":"pgd","norm":"l2","eps":"1","steps":15,"restarts":2,"random_start":true,"target_class":"3"}`,
		`{"name":"APGD_T","norm":"inf","eps":"8/255","exhaustive":true}`:       `{"name":"apgd-t","norm":"linf","eps":"8/255","steps":100,"exhaustive":true}`,
		`{"name":"auto","eps":"0.5"}`:                                          `{"name":"auto","norm":"l2","eps":"0.5"}`,
		`{"name":"TI + di+mi","eps":"1"}`:                                      `{"name":"mi+di+ti","norm":"l2","eps":"1","steps":15,"momentum":1,"diversity":0.5,"kernel":5}`,
		`{"name":"mi+vmi","eps":"1","momentum":0.9}`:                           `{"name":"vmi","norm":"l2","eps":"1","steps":15,"momentum":0.9,"neighbors":20}`,
		`{"name":"admix+si+mi+di","eps":"1"}`:                                  `{"name":"di+admix","norm":"l2","eps":"1","steps":10,"momentum":1,"diversity":0.5,"scales":5,"options":{"copies":3}}`,
		`{"name":"mef+ni","eps":"1"}`:                                          `{"name":"ni+mef","norm":"l2","eps":"1","steps":20,"momentum":0.5,"options":{"copies":20}}`,
		`{"name":"spatial","shift":0}`:                                         `{"name":"spatial","steps":31,"degrees":30,"shift":0}`,
		`{"name":"lambda","lambda":2}`:                                         `{"name":"lambda","steps":20,"lambda":2}`,
	} {
		resolved, err := parse(t, typed).Resolve()
		testkit.OK(t, err)
		text, err := json.Marshal(resolved)
		testkit.OK(t, err)
		again, err := parse(t, string(text)).Resolve()
		if string(text) != want || err != nil || !reflect.DeepEqual(again, resolved) {
			t.Errorf("%s resolves to %s, want %s; read back, it is %+v (%v)", typed, text, want, again, err)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for typed, want := range map[string]string{
		`{"name":"pdg"}`:                                          `unknown attack "pdg"`,
		`{"name":"mi+"}`:                                          `unknown attack ""`,
		`{"name":"pgd+di","eps":"1"}`:                             "pgd does not combine",
		`{"name":"mi+mi","eps":"1"}`:                              "names mi twice",
		`{"eps":"1"}`:                                             "eps is set, but no attack is named",
		`{"name":"pgn+mef","eps":"1"}`:                            "mef does not combine with pgn, as",
		`{"name":"auto","norm":"l1","eps":"1"}`:                   "auto has no form in the norm l1",
		`{"name":"mi+di","norm":"l1","eps":"1"}`:                  "mi+di has no form in the norm l1",
		`{"name":"pgd","norm":"l1","eps":"5%"}`:                   "with l1, give it in pixel units",
		`{"name":"pgn","eps":"1","gradients":19}`:                 "19 is too few for pgn, which takes at least 20",
		`{"name":"pgd","eps":"1","gradients":-1}`:                 "-1 is too few",
		`{"name":"square","eps":"1","gradients":5}`:               "no use for gradients",
		`{"name":"ssm","eps":"1","options":{"copies":0}}`:         "`copies` 0",
		`{"name":"admix","eps":"1","scales":99}`:                  "scales 99",
		`{"name":"bsr","eps":"1","momentum":3}`:                   "momentum 3",
		`{"name":"sgm","eps":"1","options":{"sgm_gamma":2}}`:      "`sgm_gamma` 2",
		`{"name":"auto"}`:                                         "needs eps",
		`{"name":"pgd","norm":"linf","eps":"8"}`:                  "did you mean 8/255?",
		`{"name":"pgd","norm":"linf","eps":"5%"}`:                 "give it in pixel units",
		`{"name":"pgd","eps":"1e39"}`:                             "far more than",
		`{"name":"pgd","eps":"5%"}`:                               "no training images",
		`{"name":"fgm","eps":"1","steps":2}`:                      "fgm cannot take 2 steps",
		`{"name":"pgd","eps":"1","steps":-1}`:                     "from 1 to",
		`{"name":"auto","eps":"1","steps":9}`:                     "auto has no use for steps",
		`{"name":"square","eps":"1","step_size":"1"}`:             "no use for step size",
		`{"name":"apgd-t","eps":"1","target_class":"3"}`:          "no use for target",
		`{"name":"di","eps":"1","momentum":1}`:                    "a setting of mi, ni, vmi",
		`{"name":"spatial","eps":"1"}`:                            "no use for eps",
		`{"name":"lambda","lambda":1,"norm":"l2"}`:                "no use for norm",
		`{"name":"lambda"}`:                                       "needs a lambda",
		`{"name":"spatial","degrees":200}`:                        "0 to 180 degrees",
		`{"name":"spatial","steps":1}`:                            "two or more steps",
		`{"name":"ti","eps":"1","kernel":4}`:                      "not an odd side",
		`{"name":"di","eps":"1","diversity":50}`:                  "not a probability",
		`{"name":"si","eps":"1","scales":99}`:                     "scales 99",
		`{"name":"pgd","eps":"1","loss":"hinge"}`:                 `unknown loss "hinge"`,
		`{"name":"pgd","eps":"1","target_class":"-1"}`:            "not a class's number",
		`{"name":"pgd","eps":"1","target_class":"10"}`:            "classes, 0 to 9",
		`{"name":"pgd","eps":"1","target_class":"1","loss":"kl"}`: "cannot aim at a target",
	} {
		_, err := parse(t, typed).Build(Units{Classes: 10})
		testkit.Refused(t, err, want)
	}
	testkit.Refused(t, Settings{Name: "mi", Eps: &Size{Value: 1}, Options: option.Values{"momentum": math.NaN()}}.Validate(), "momentum", "NaN")
}

func TestAnUnknownNormDoesNotPassForL2(t *testing.T) {
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		Ball{Norm: "l0", Eps: 1}.Project(s.Rand(1, 1, 2, 2), s.Rand(1, 1, 2, 2))
		return nil
	})
	if err == nil || !strings.Contains(err.Error(), `"l0" is none of`) {
		t.Errorf("got %v", err)
	}
}
