package data

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/testkit"
)

// publish adds a set called tiny to the catalog, whose official address is a loopback server with nothing on it.
func publish(t *testing.T, files tree) (official string) {
	empty := httptest.NewServer(http.NotFoundHandler())
	e := datasets.Entry{Name: "tiny", Address: empty.URL + "/", Sums: map[string]string{}}
	for name, content := range files {
		e.Sums[name] = fmt.Sprintf("%x", sha256.Sum256(content))
	}
	original := datasets.Catalog
	datasets.Catalog = append([]datasets.Entry{e}, datasets.Catalog...)
	t.Cleanup(func() { datasets.Catalog = original; empty.Close() })
	t.Setenv("ADVGAP_CACHE", t.TempDir())
	t.Setenv("ADVGAP_MIRROR", "")
	return e.Address
}

func TestOpenDownloadsOnce(t *testing.T) {
	all := layouts(t)
	for _, files := range []tree{all["colour/svhn"], {"tiny.tar.gz": all["colour/cifar10-binary"].tarGz(t)}} {
		publish(t, files)
		mirror := httptest.NewServer(http.FileServer(http.Dir(files.moved("", "tiny/").folder(t))))
		t.Setenv("ADVGAP_MIRROR", mirror.URL+"/")
		for _, cached := range []bool{false, true} {
			_, ready, err := datasets.Cached("Tiny")
			same(t, "cached", []any{ready, err}, []any{cached, nil})
			set := open(t, "Tiny", Options{})
			same(t, "set", []any{set.Name, set.Test}, []any{"tiny", pattern(3, 6, 0, 1, 2)})
			mirror.Close()
		}
	}
}

func TestFilesCanBePutInTheCacheByHand(t *testing.T) {
	official := publish(t, tree{"train_32x32.mat": {1}, "test_32x32.mat": {2}})
	dir, _, _ := datasets.Cached("tiny")
	_, err := Open(t.Context(), "tiny", Options{})
	if want := "put test_32x32.mat, train_32x32.mat from " + official + " in " + dir; err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
	t.Setenv("ADVGAP_MIRROR", dir)
	_, err = datasets.Fetch(t.Context(), "tiny")
	testkit.Refused(t, err, "ADVGAP_MIRROR")

	// Their checksums differ from the official ones, as a copy's may.
	t.Setenv("ADVGAP_CACHE", layouts(t)["colour/svhn"].moved("", "tiny/").folder(t))
	same(t, "test images", open(t, "tiny", Options{}).Test.Len(), 3)
}
