// Command api compares the public packages with api.txt, which has a line for each thing
// that a program can rely on. With -record it adds what is new. It never removes a line.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
)

const recordFile = "api.txt"

var publicPackages = []string{"constructs/asgrefresh", "constructs/asgrefreshtest", "customresource", "customresource/gate"}

func main() {
	record := flag.Bool("record", false, "add new features to "+recordFile)
	flag.Parse()
	if err := run(*record); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(record bool) error {
	var current []string
	for _, dir := range publicPackages {
		found, err := features(dir)
		if err != nil {
			return err
		}
		current = append(current, found...)
	}
	slices.Sort(current)
	stored, err := os.ReadFile(recordFile)
	if err != nil && !record {
		return err
	}
	recorded := strings.FieldsFunc(string(stored), func(r rune) bool { return r == '\n' || r == '\r' })
	if broken := missingFrom(current, recorded); len(broken) > 0 {
		return errors.New("incompatible change: programs rely on these, which are gone or different:\n  " + strings.Join(broken, "\n  "))
	}
	if record {
		return os.WriteFile(recordFile, []byte(strings.Join(current, "\n")+"\n"), 0o644)
	}
	if added := missingFrom(recorded, current); len(added) > 0 {
		return errors.New("these are new, and will have to be kept for good; if that is meant, run `make api-record`:\n  " + strings.Join(added, "\n  "))
	}
	fmt.Printf("the public API has all %d features of %s\n", len(recorded), recordFile)
	return nil
}

func missingFrom(have, want []string) []string {
	return slices.DeleteFunc(slices.Clone(want), func(line string) bool { return slices.Contains(have, line) })
}
