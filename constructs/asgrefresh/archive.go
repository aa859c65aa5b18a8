package asgrefresh

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"
)

// builtHandler is the handler as Lambda takes it.
type builtHandler struct{ zip, hash string }

// zipHandler packs an executable into an asset of outdir. Given a directory, the CDK CLI would zip it with the modes of the
// deploying machine, and neither Windows nor a CI artifact keeps the bit that lets Lambda start the file.
//
// The hash is the executable's, so it does not depend on the compressor. The zip's comment repeats it,
// which spares the next synth the compression.
func zipHandler(outdir string, executable io.ReaderAt) (builtHandler, error) {
	content := func() io.Reader { return io.NewSectionReader(executable, 0, math.MaxInt64) }
	sum := sha256.New()
	if _, err := io.Copy(sum, content()); err != nil {
		return builtHandler{}, fmt.Errorf("reading the built handler: %w", err)
	}
	// CDK hashes a custom asset hash again, and users' snapshots hold the result for the stub.
	hash := fmt.Sprintf("%x", sha256.Sum256(hex.AppendEncode(nil, sum.Sum(nil))))
	built := builtHandler{filepath.Join(outdir, "asset."+hash+".zip"), hash}
	if built.upToDate() {
		return built, nil
	}
	header := &zip.FileHeader{Name: handlerFile, Method: zip.Deflate, Modified: time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o755)

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	entry, err := archive.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(entry, content())
	}
	if err = errors.Join(err, archive.SetComment(built.hash), archive.Close(), os.MkdirAll(outdir, 0o755)); err == nil {
		err = os.WriteFile(built.zip, packed.Bytes(), 0o644)
	}
	if err != nil {
		return builtHandler{}, fmt.Errorf("zipping the handler: %w", err)
	}
	return built, nil
}

// upToDate is false for a zip that was cut short too, since the comment comes last.
func (h builtHandler) upToDate() bool {
	archive, err := zip.OpenReader(h.zip)
	if err != nil {
		return false
	}
	defer archive.Close()
	return archive.Comment == h.hash
}
