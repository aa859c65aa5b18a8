package compare_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/asgrefresh/asgrefresh/internal/fleet"
	"github.com/asgrefresh/asgrefresh/internal/rollout/compare"
	"github.com/asgrefresh/asgrefresh/internal/spec"
)

const points = 10

var (
	gap = math.NaN()
	cpu = spec.Metric{Namespace: spec.EC2Namespace, Name: "CPU", AllowedPercent: 20, Dimensions: map[string]string{"InstanceId": "*", "Service": "shop"}}
)

type host struct {
	kind   string
	series fleet.Series
}

// flat returns hosts that each stand at one level.
func flat(levels ...float64) (hosts []host) {
	for _, level := range levels {
		hosts = append(hosts, host{"small", slices.Repeat([]float64{level}, points)})
	}
	return hosts
}

// shaped returns a host that begins with some values and then stands at a level.
func shaped(level float64, first ...float64) []host {
	hosts := flat(level)
	copy(hosts[0].series, first)
	return hosts
}

func large(hosts []host) []host {
	for i := range hosts {
		hosts[i].kind = "large"
	}
	return hosts
}

func queryOf(fresh, old []host, metrics ...spec.Metric) (fleet.MetricQuery, fleet.MetricData) {
	query, byID := fleet.MetricQuery{Gate: spec.MetricGate{Metrics: metrics, Window: 60 * points, Period: 60}}, map[string]fleet.Series{}
	for i, h := range slices.Concat(fresh, old) {
		instance := fleet.Instance{ID: fmt.Sprint("i-", i), Type: h.kind}
		if byID[instance.ID] = h.series; i < len(fresh) {
			query.New = append(query.New, instance)
		} else {
			query.Old = append(query.Old, instance)
		}
	}
	return query, slices.Repeat(fleet.MetricData{byID}, len(metrics))
}

func with(change func(*spec.Metric)) spec.Metric {
	metric := cpu
	change(&metric)
	return metric
}

func TestVerdicts(t *testing.T) {
	const fine, unclear, inconclusive, worse = spec.MetricFine, spec.MetricUnclear, spec.MetricInconclusive, spec.MetricWorse
	lower := with(func(m *spec.Metric) { m.LowerIsWorse = true })
	idle := with(func(m *spec.Metric) { m.AllowedDifference = 2 })
	own := with(func(m *spec.Metric) { m.Namespace, m.Label = "Shop", "Load\x1b[2J" })
	limit := with(func(m *spec.Metric) { m.Limit = new(spec.Decimal(5)) })
	floor := with(func(m *spec.Metric) { m.Limit, m.LowerIsWorse = new(spec.Decimal(-0.5)), true })
	even, sparse := flat(40, 40, 40, 40, 40, 40, 40, 40, 40), shaped(40, gap, gap, gap, gap, gap)
	for name, test := range map[string]struct {
		metric     spec.Metric
		fresh, old []host
		want       spec.MetricResult
		words      string
	}{
		"worse":                         {cpu, flat(71), flat(43, 44, 45), worse, "CPU 71 on the new hosts, 44 on 3 old ones (+61%, allowed +20%)"},
		"the same":                      {cpu, flat(39.9), even, fine, "(+0%, allowed +20%)"},
		"both allowances agree":         {idle, flat(10), flat(10, 10, 10), fine, "allowed +20%"},
		"better":                        {cpu, flat(4.26), even, fine, "CPU 4.3 on the new hosts, 40 on 9 old ones (-89%"},
		"just within":                   {cpu, flat(47.9), even, fine, "+20%"},
		"just beyond":                   {cpu, flat(48.1), even, worse, "+20%"},
		"lower, just within":            {lower, flat(32.1), even, fine, "(-20%, allowed -20%)"},
		"lower, just beyond":            {lower, flat(31.9), even, worse, "allowed -20%"},
		"lower, but it rose":            {lower, flat(80), even, fine, "+100%"},
		"fallen to nothing":             {lower, flat(0), even, worse, "-100%"},
		"three agree by chance":         {cpu, flat(49.9), flat(40, 40, 40), unclear, "within what the old ones differ by"},
		"three that agree, beyond":      {cpu, flat(50.1), flat(40, 40, 40), worse, "+25%"},
		"noisy fleet, within":           {cpu, flat(79), flat(30, 40, 53.333), unclear, ""},
		"noisy fleet, beyond":           {cpu, flat(81), flat(30, 40, 53.333), worse, ""},
		"more new hosts tell more":      {cpu, flat(71, 71, 71), flat(30, 40, 53.333), worse, ""},
		"three new hosts, within":       {cpu, flat(70, 70, 70), flat(30, 40, 53.333), unclear, ""},
		"idle fleet":                    {idle, flat(3), flat(1, 1, 1), fine, "(+200%, allowed +2)"},
		"idle fleet, beyond":            {idle, flat(3.1), flat(1, 1, 1), worse, ""},
		"busy fleet":                    {idle, flat(60), even, worse, "allowed +20%"},
		"one spike":                     {cpu, shaped(40, 4000), even, fine, "+0%"},
		"one dip":                       {lower, shaped(33, 0), even, fine, ""},
		"two spikes":                    {cpu, shaped(40, 4000, 4000), even, worse, ""},
		"a sick old host":               {cpu, flat(60), flat(39, 40, 40, 41, 400), worse, "40 on 5 old ones"},
		"an idle old host":              {cpu, flat(60), flat(39, 40, 40, 41, 0), worse, ""},
		"four pull one in":              {cpu, flat(100), flat(39, 40, 41, 400), worse, "45 on 4 old ones"},
		"an idle one of four":           {cpu, flat(100), flat(39, 40, 41, 2), worse, ""},
		"an idle one of four, lower":    {lower, flat(0), flat(10, 10, 10, 0), worse, ""},
		"an idle one of a pair":         {cpu, flat(15.1), slices.Concat(flat(10, 0), large(flat(10, 10))), worse, ""},
		"near the busy one of a pair":   {cpu, flat(14.9), slices.Concat(flat(10, 0), large(flat(10, 10))), unclear, ""},
		"far below all of a wide fleet": {lower, flat(6), flat(10, 40, 160), worse, ""},
		"idle ones of another type":     {cpu, flat(15), slices.Concat(flat(10, 10, 10), large(flat(0, 0, 0, 0))), worse, "+50%"},
		"an idle new host":              {cpu, flat(100, 100, 100, 100, 0), even, worse, "CPU 100 on the new hosts"},
		"an idle new host, lower":       {lower, flat(40, 40, 40, 40, 40, 40, 40, 40, 40, 0), even, unclear, "(-10%, allowed -20%); one new host stands at 0;"},
		"an idle one hides two":         {cpu, flat(70, 70, 1), even, worse, "CPU 70 on the new hosts"},
		"an idle one hides one":         {cpu, flat(90, 2), even, unclear, "one new host stands at 90;"},
		"an idle one hides a near one":  {cpu, flat(58, 2), even, unclear, "one new host stands at 58"},
		"a near one among the usual":    {cpu, flat(58, 36, 36), even, fine, ""},
		"a far one that is idle":        {idle, flat(2.5, 0.1, 0.1), flat(1, 1, 1), fine, ""},
		"an idle peer of a rare type":   {cpu, large(flat(10)), slices.Concat(even, large(flat(10, 0))), unclear, "+100%"},
		"an idle new type":              {cpu, slices.Concat(flat(100, 100), large(flat(0))), slices.Concat(even, large(flat(40, 40))), worse, "+150%"},
		"a wide fleet has no stray":     {cpu, flat(60), flat(20, 30, 40, 53, 80), unclear, ""},
		"a stray in a wide fleet stays": {cpu, flat(40), flat(30, 35, 40, 45, 90), fine, "48 on 5 old ones"},
		"a near stray stays":            {cpu, flat(40), flat(40, 40, 40, 40, 59), fine, "44 on 5 old ones"},

		"the same minutes":     {cpu, shaped(80, gap, gap, gap, gap), slices.Repeat(shaped(80, 10, 10, 10, 10), 3), unclear, "+0%"},
		"like with like":       {cpu, flat(80), slices.Concat(flat(80), large(flat(39, 40, 41))), fine, "80 on 1 old one (+0%"},
		"worse for its type":   {cpu, large(flat(60)), slices.Concat(flat(80, 80, 80, 80), large(flat(40, 40))), worse, "40 on 2 old ones"},
		"types by their share": {cpu, slices.Concat(flat(80, 80), large(flat(10))), slices.Concat(flat(80, 80), large(flat(10, 10, 10))), fine, "40 on the new hosts, 40 on 5"},
		"one without a peer":   {cpu, slices.Concat(flat(40, 40), large(flat(90))), even, unclear, "allowed +20%); 1 new host had no old one of the same type"},
		"most without a peer":  {cpu, slices.Concat(flat(40), large(flat(90))), even, inconclusive, "type, large"},
		"another type":         {cpu, large(flat(40)), even, inconclusive, "type, large; give it a Limit"},
		"a sick light one":     {cpu, slices.Concat(flat(120), large(flat(15))), slices.Concat(flat(80, 80, 80, 80, 80, 80), large(flat(10, 10, 10, 10, 100))), worse, "(+50%"},
		"no spread to go by":   {cpu, flat(40), slices.Concat(flat(40), large(flat(40, 40))), inconclusive, "too few old hosts"},

		"zero everywhere":               {cpu, flat(0), flat(0, 0, 0), fine, "CPU 0 on the new hosts, 0 on 3 old ones"},
		"sparse errors":                 {cpu, shaped(0, 5), flat(0, 0, 0), inconclusive, "give it a Limit"},
		"sparse, allowed":               {idle, flat(2), flat(0, 0, 0), fine, ""},
		"sparse, beyond that":           {idle, flat(500), flat(0, 0, 0), worse, "0 on 3 old ones (allowed a difference of 2)"},
		"sparse, and a sick old one":    {idle, flat(20), flat(0, 0, 0, 100), unclear, "the middle one of those stands at 0"},
		"one old burst, lower":          {with(func(m *spec.Metric) { m.LowerIsWorse, m.AllowedDifference = true, 2 }), flat(0), flat(0, 0, 0, 100), unclear, "stands at 0"},
		"the same bursts on both sides": {idle, flat(0, 0, 0, 0, 10, 10), flat(0, 0, 0, 0, 10, 10), unclear, "3.3 on the new hosts, 3.3 on 6"},
		"sparse, within the percent":    {idle, shaped(0, 1050), slices.Repeat(shaped(0, 1000), 3), fine, ""},
		"sparse, without a peer":        {cpu, slices.Concat(flat(0, 0), large(flat(500))), flat(0, 0, 0), unclear, "1 new host had no old one"},
		"zero half the time":            {cpu, flat(9), slices.Repeat(shaped(1, 0, 0, 0, 0, 0), 3), inconclusive, "mostly zero"},
		"zero at times":                 {cpu, flat(9), slices.Repeat(shaped(1, 0, 0, 0, 0), 3), worse, ""},
		"negative":                      {cpu, shaped(90, -1), even, inconclusive, "negative"},
		"two minutes in common":         {cpu, shaped(40, gap, gap, gap, gap), slices.Repeat(shaped(gap, 1, 1, 1, 1, 1, 1), 3), worse, ""},

		"half the points":     {cpu, sparse, even, inconclusive, "enough points on 0 of 1 new host; turn on detailed monitoring"},
		"half, of our own":    {own, sparse, even, inconclusive, "Load [2J has enough points on 0 of 1 new host; publish it on every instance"},
		"no points":           {cpu, flat(gap), even, inconclusive, "no points on the new hosts; check its namespace, name and unit, and that it is published with just these dimensions: InstanceId, Service"},
		"a third is silent":   {cpu, flat(40, 40, gap), even, unclear, "the new hosts have only 20 of 30 points"},
		"a quarter is silent": {cpu, flat(40, 40, 40, gap), even, fine, ""},
		"half are silent":     {cpu, flat(40, gap), even, inconclusive, "1 of 2 new hosts"},
		"two old ones report": {own, flat(40), flat(40, 40, gap), inconclusive, "2 of 3 old hosts; publish it on every instance in every period, zeros included; if only the new release does"},

		"at the limit":           {limit, flat(4, 6), nil, fine, "CPU 5 on the new hosts (allowed at most 5)"},
		"beyond the limit":       {limit, shaped(5, 5.01), nil, worse, "CPU 5.001 on the new hosts"},
		"limit, no hosts":        {limit, nil, nil, inconclusive, "no points"},
		"limit, no points":       {limit, flat(gap), nil, inconclusive, "no points"},
		"above the floor":        {floor, flat(0), nil, fine, "CPU 0 on the new hosts (allowed at least -0.5)"},
		"beneath the floor":      {floor, flat(-12.6), nil, worse, "CPU -13 on"},
		"huge":                   {limit, flat(3e20), nil, worse, "CPU 3e+20 on"},
		"the least that is huge": {limit, flat(1e15), nil, worse, "CPU 1e+15 on"},
		"all but tiny":           {limit, flat(1e-6), nil, fine, "CPU 0.000001 on"},
		"tiny":                   {limit, flat(3.5e-9), nil, fine, "CPU 3.5e-09 on"},
	} {
		got := compare.Judge(queryOf(test.fresh, test.old, test.metric))[0]
		if words := got.Summary + "; " + got.Fix; got.Result != test.want || !strings.Contains(words, test.words) {
			t.Errorf("%s: got %s, want %s with %q in: %s", name, got.Result, test.want, test.words, words)
		}
	}
}

func TestDetailedMonitoringIsNotAdvisedForBasicPeriods(t *testing.T) {
	query, data := queryOf(shaped(40, gap, gap, gap, gap, gap), flat(40, 40, 40), cpu)
	query.Gate.Period, query.Gate.Window = 300, 300*points
	if got := compare.Judge(query, data)[0]; !strings.HasPrefix(got.Fix, "publish it") {
		t.Errorf("got %+v", got)
	}
}

func TestComparisonsShareTheDoubtAndLimitsTakeNone(t *testing.T) {
	limit := with(func(m *spec.Metric) { m.Limit = new(spec.Decimal(100)) })
	for want, second := range map[spec.MetricResult]spec.Metric{spec.MetricUnclear: cpu, spec.MetricWorse: limit} {
		if got := compare.Judge(queryOf(flat(51), flat(40, 40, 40), cpu, second))[0]; got.Result != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestEvidenceHasBothSeriesAndTheirGaps(t *testing.T) {
	got := compare.Judge(queryOf(shaped(1, 1.23456, gap), slices.Concat(flat(2, 3, 7), large(flat(9))), cpu))[0]
	text, _ := json.Marshal([]any{got.Metric, got.New[:3], got.NewCount, got.Old[0], got.OldCount})
	if want := `["CPU",[1.235,null,1],1,4,3]`; string(text) != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

// A finding that JSON refuses would keep the record from being saved.
func TestAnyDataGivesAFindingThatCanBeStored(t *testing.T) {
	random, values := rand.New(rand.NewPCG(1, 1)), []float64{gap, 0, 0, 1, 40, 41, -3, 1e-108, 1e108}
	for range 3000 {
		palette, hosts := values[random.IntN(4):4+random.IntN(6)], flat(0, 0, 0, 0, 0, 0, 0)
		for i, h := range hosts {
			for period := range h.series {
				h.series[period] = palette[random.IntN(len(palette))]
			}
			hosts[i].kind = fmt.Sprint(random.IntN(2))
		}
		findings := compare.Judge(queryOf(hosts[:2], hosts[2:], cpu, with(func(m *spec.Metric) { m.AllowedPercent = 0 })))
		if text, err := json.Marshal(findings); err != nil || strings.Contains(string(text), "NaN") || strings.Contains(string(text), "Inf") {
			t.Fatalf("%v gave %s (%v)", hosts, text, err)
		}
	}
}

func TestWindowsAreWholePeriodsThatHaveArrived(t *testing.T) {
	at := func(clock string) time.Time {
		parsed, _ := time.Parse(time.TimeOnly, clock)
		return parsed
	}
	minutely, basic := spec.MetricGate{Settle: 300, Window: 900, Period: 60}, spec.MetricGate{Window: 900, Period: 300}
	got := []time.Time{
		compare.EarliestWindow(minutely, at("09:00:00")), compare.EarliestWindow(minutely, at("09:00:01")), compare.EarliestWindow(basic, at("09:01:00")),
		compare.LatestWindow(minutely, at("09:23:00")), compare.LatestWindow(minutely, at("09:22:59")), compare.LatestWindow(basic, at("09:34:00")),
	}
	if diff := cmp.Diff([]time.Time{at("09:05:00"), at("09:06:00"), at("09:05:00"), at("09:05:00"), at("09:04:00"), at("09:05:00")}, got); diff != "" {
		t.Error(diff)
	}
}

func TestArrivalTakesTheLastPointOfMostInstances(t *testing.T) {
	late := shaped(gap, slices.Repeat([]float64{1}, points-1)...)
	limit := with(func(m *spec.Metric) { m.Limit = new(spec.Decimal(1)) })
	for i, test := range []struct {
		metric     spec.Metric
		fresh, old []host
		want       bool
	}{
		{cpu, shaped(1, gap), slices.Concat(flat(1, 1), late), true},
		{cpu, late, flat(1, 1, 1), false},
		{cpu, flat(1), slices.Concat(flat(1), late, late), false},
		{cpu, []host{{}}, flat(1, 1, 1), false},
		{limit, flat(1), nil, true},
	} {
		if got := compare.Arrived(queryOf(test.fresh, test.old, test.metric)); got != test.want {
			t.Errorf("case %d: got %v", i, got)
		}
	}
}

func TestSampleSpreadsOverZonesAndPrefersPeers(t *testing.T) {
	instances := func(count int, kind, zone string) fleet.Instances {
		return slices.Repeat(fleet.Instances{{Type: kind, Zone: zone}}, count)
	}
	tally := func(list fleet.Instances) map[string]int {
		counts := map[string]int{}
		for _, instance := range list {
			counts[instance.Type+" "+instance.Zone]++
		}
		return counts
	}
	fresh := slices.Concat(instances(200, "small", "a"), instances(200, "small", "b"), instances(2, "small", "c"))
	old := slices.Concat(instances(900, "large", "a"), instances(30, "small", "b"))
	query := compare.Query(spec.MetricGate{Metrics: []spec.Metric{cpu}}, time.Time{}, fresh, old)
	if diff := cmp.Diff([]map[string]int{{"small a": 24, "small b": 24, "small c": 2}, {"small b": 30, "large a": 20}}, []map[string]int{tally(query.New), tally(query.Old)}); diff != "" {
		t.Error(diff)
	}
	if query := compare.Query(query.Gate, time.Time{}, slices.Concat(fresh, instances(1, "small", "d")), old); len(query.New) != 50 {
		t.Errorf("a sample that ends within a turn has %d instances", len(query.New))
	}
	if query := compare.Query(spec.MetricGate{Metrics: []spec.Metric{{Limit: new(spec.Decimal)}}}, time.Time{}, fresh, old); len(query.Old) > 0 {
		t.Error("a limit reads old instances")
	}
}
