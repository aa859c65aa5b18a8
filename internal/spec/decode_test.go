package spec_test

import (
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/asgrefresh/asgrefresh/internal/spec"
)

func sample(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestBadPropertiesNameTheirField(t *testing.T) {
	valid := string(sample(t, "properties.json"))
	for _, test := range []struct{ good, bad, field string }{
		{`"Leg": "2"`, `"Leg": "9"`, "Leg"},
		{`"Leg": "2"`, `"Leg": "1.5"`, "Leg"},
		{`"Group": "web-group"`, `"Group": ""`, "Group"},
		{`"Group": "web-group"`, `"Group": ["a"]`, "Group"},
		{`"Version": "7"`, `"Version": "$Latest"`, "Launch.Templates[0].Version"},
		{`"Freeze": "true"`, `"Freeze": "yes"`, "Options.Freeze"},
		{`"Percent": "100"`, `"Percent": "90"`, "Waves[1].Percent"},
		{`"Timeout": "10800"`, `"Timeout": "99999999999999999999"`, "Options.Timeout"},
		{`"OnConflict": "Cancel"`, `"OnConflict": "cancel"`, "OnConflict"},
		{valid, `[]`, "ResourceProperties"},
	} {
		_, err := spec.DecodeProperties([]byte(strings.Replace(valid, test.good, test.bad, 1)))
		if problem, ok := errors.AsType[spec.Problem](err); !ok || problem.Field != test.field {
			t.Errorf("%s: got %v, want a problem with %s", test.bad, err, test.field)
		}
	}
}

func FuzzDecodeProperties(f *testing.F) {
	f.Add(sample(f, "properties.json"))
	f.Add([]byte(`{"Leg":"\u001b[2J","Options":{"Waves":[null,{"Gates":[{}]}]}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		properties, err := spec.DecodeProperties(raw)
		if err != nil {
			if problem, ok := errors.AsType[spec.Problem](err); !ok || problem.Field == "" || strings.ContainsAny(err.Error(), "\x1b\n") {
				t.Fatalf("the error names no field, or is not plain text: %q", err)
			}
			return
		}
		encoded, _ := json.Marshal(properties)
		again, err := spec.DecodeProperties(encoded)
		if reencoded, _ := json.Marshal(again); err != nil || string(reencoded) != string(encoded) {
			t.Fatalf("accepted properties do not survive a round trip: %v\n%s", err, cmp.Diff(properties, again))
		}
	})
}

func FuzzPlain(f *testing.F) {
	f.Add("a\x1b[31m\r\nb\u202ec\xff", 10)
	f.Fuzz(func(t *testing.T, text string, limit int) {
		limit = max(limit, 0)
		plain := spec.Plain(text, limit)
		if len(plain) > limit || strings.ToValidUTF8(plain, "") != plain || strings.ContainsAny(plain, "\x00\a\b\t\n\r\x1b\x7f\u009b\u202e") {
			t.Fatalf("Plain(%q, %d) = %q", text, limit, plain)
		}
	})
}
