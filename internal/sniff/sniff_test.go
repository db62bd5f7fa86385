package sniff

import (
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	for content, want := range map[string]string{
		"": "empty",
		"version https://git-lfs.github.com/spec/v1\noid sha256:0\n": "Git LFS",
		"\n\n<!DOCTYPE html>\n<html>":                                "HTML",
		"\ufeff<html><body>":                                         "HTML",
		"<?xml version=\"1.0\"?><Error>":                             "HTML",
	} {
		if err := Check([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
	for _, content := range []string{"PK\x03\x04", "\x80\x02}", "<\x00\x00\x00\x00\x00\x00\x00{", "airplane\n"} {
		if err := Check([]byte(content)); err != nil {
			t.Errorf("%q: %v", content, err)
		}
	}
}
