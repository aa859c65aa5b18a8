package asgrefresh

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"io"
	"os"
	"testing"
)

//go:embed survey/.jsii survey/index.js survey/package.json
var surveySource embed.FS

func TestSurveyTarballHoldsItsSource(t *testing.T) {
	var want bytes.Buffer
	archive := tar.NewWriter(&want)
	if err := errors.Join(archive.AddFS(surveySource), archive.Close()); err != nil {
		t.Fatal(err)
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(surveyTarball)); err == nil {
		if got, err := io.ReadAll(unzipped); err == nil && bytes.Equal(got, want.Bytes()) {
			return
		}
	}
	if os.Getenv("UPDATE_SNAPSHOTS") == "" {
		t.Fatal("survey.tgz differs from the survey folder; run `make snapshots`")
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := want.WriteTo(compressor)
	if err := errors.Join(err, compressor.Close(), os.WriteFile("survey.tgz", packed.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}
