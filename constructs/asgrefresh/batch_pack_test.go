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

//go:embed batch/.jsii batch/index.js batch/package.json batch/survey.js
var batchSource embed.FS

func TestBatchTarballHoldsItsSource(t *testing.T) {
	var want bytes.Buffer
	archive := tar.NewWriter(&want)
	if err := errors.Join(archive.AddFS(batchSource), archive.Close()); err != nil {
		t.Fatal(err)
	}
	if unzipped, err := gzip.NewReader(bytes.NewReader(batchTarball)); err == nil {
		if got, err := io.ReadAll(unzipped); err == nil && bytes.Equal(got, want.Bytes()) {
			return
		}
	}
	if os.Getenv("UPDATE_SNAPSHOTS") == "" {
		t.Fatal("batch.tgz differs from the batch folder; run `make snapshots`")
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	_, err := want.WriteTo(compressor)
	if err := errors.Join(err, compressor.Close(), os.WriteFile("batch.tgz", packed.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}
