package spec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/asgrefresh/asgrefresh/customresource/gate"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

// The samples are what deployed stacks and users' code hold. Add to them; never change what is there.
func TestStoredSamplesOpenWhole(t *testing.T) {
	for name, into := range map[string]any{
		"properties.json":  new(spec.Properties),
		"record.json":      new(spec.Record),
		"decision.json":    new(spec.Decision),
		"event.json":       new(spec.Event),
		"http-check.json":  new(spec.HTTPCheck),
		"gate-event.json":  new(gate.Event),
		"gate-answer.json": new(gate.Answer),
	} {
		stored := sample(t, name)
		decoder := json.NewDecoder(bytes.NewReader(stored))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(into); err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		written, _ := json.Marshal(into)
		if diff := cmp.Diff(asText(t, stored), asText(t, written)); diff != "" {
			t.Errorf("%s is written differently now (-stored +now):\n%s", name, diff)
		}
		set := map[string]bool{}
		noteFields(reflect.ValueOf(into), set)
		for field, isSet := range set {
			if !isSet {
				t.Errorf("%s does not pin %s", name, field)
			}
		}
	}
	if _, err := spec.DecodeRecord(sample(t, "record.json")); err != nil {
		t.Error(err)
	}
}

var scalar = regexp.MustCompile(`(":\s*)(-?[\d.]+|true|false)`)

// asText reads JSON with its scalars as strings, which is how CloudFormation delivers them.
func asText(t *testing.T, data []byte) (value any) {
	if err := json.Unmarshal(scalar.ReplaceAll(data, []byte(`$1"$2"`)), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

// noteFields records which of the stored fields have a value somewhere.
func noteFields(value reflect.Value, set map[string]bool) {
	switch value.Kind() {
	case reflect.Pointer:
		noteFields(value.Elem(), set)
	case reflect.Slice:
		for _, element := range value.Seq2() {
			noteFields(element, set)
		}
	case reflect.Map:
		for _, element := range value.Seq2() {
			noteFields(element, set)
		}
	case reflect.Struct:
		for field, content := range value.Fields() {
			name := fmt.Sprint(value.Type(), ".", field.Name)
			if !field.IsExported() || field.Tag.Get("json") == "-" {
				continue
			}
			set[name] = set[name] || !content.IsZero()
			noteFields(content, set)
		}
	}
}

func TestRecordOfAnotherFormatIsRefusedWithTheFix(t *testing.T) {
	_, err := spec.DecodeRecord([]byte(`{"Format": 2}`))
	if err == nil || !bytes.Contains([]byte(err.Error()), []byte("upgrade")) {
		t.Errorf("got %v", err)
	}
}
