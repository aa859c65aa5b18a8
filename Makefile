# The commit that users run, and that this checkout must stay compatible with.
RELEASE := a122d2195647493525ed1577a6dbde0a28efbd1c
RELEASED := .tools/released

APIDIFF_VERSION := v0.0.0-20261211212107-2c960c75c82f
APIDIFF := .tools/apidiff-$(APIDIFF_VERSION)/apidiff
GREMLINS_VERSION := v0.6.0
GREMLINS := .tools/gremlins-$(GREMLINS_VERSION)/gremlins
GOVULNCHECK_VERSION := v1.11.0
GOVULNCHECK := .tools/govulncheck-$(GOVULNCHECK_VERSION)/govulncheck
# The database's source, which comes as a module does. It is pinned, so that lint's answer depends only on the checkout.
VULNDB := golang.org/x/vulndb@v0.0.0-20261105234957-e22db6528018
# We ship source, so the standard library is the user's. This is the oldest that the README advises.
ADVISED_GO := go1.26.10
GOLANGCI_LINT := .tools/bin/golangci-lint
EMULATOR := .tools/bin/aws-lambda-rie
CDK := node_modules/.bin/cdk

export AWS_EC2_METADATA_DISABLED := true
export CDK_DISABLE_CLI_TELEMETRY := true
export JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION := 20
# The linter caches findings with their paths, so a shared cache replays those of another checkout.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache

.PHONY: test test-full lint vulncheck mutate snapshots soak fuzz bench

# Each example costs a link and a start of the CDK, so the short form has only one.
SHORT_PACKAGES := ./cmd/... ./constructs/... ./customresource/... ./examples/web ./internal/...
TEST_PACKAGES = $(if $(filter -short=false,$(TEST_FLAGS)),./...,$(SHORT_PACKAGES))

# `make lint` vets, and more thoroughly. The scenarios take longest, so they start first.
# Go's cache of test results does not see what a child process reads, hence -count=1.
test: $(CDK)
	go test -vet=off -count=1 -timeout 30m -short $(TEST_FLAGS) ./internal/sim/scenario $(TEST_PACKAGES)

test-full:
	$(MAKE) test TEST_FLAGS=-short=false

lint: $(GOLANGCI_LINT) $(GOVULNCHECK)
	@unformatted="$$(gofmt -l $$(git ls-files '*.go'))"; test -z "$$unformatted" || { echo "run gofmt on: $$unformatted"; exit 1; }
	go vet ./...
	$(GOLANGCI_LINT) run
	go mod download $(VULNDB)
	GOVERSION=$(ADVISED_GO) $(GOVULNCHECK) -db "file://$$(go list -m -f '{{.Dir}}' $(VULNDB))/data/osv" -scan package -test ./...

# With today's database and your own Go.
vulncheck: $(GOVULNCHECK)
	$(GOVULNCHECK) ./...

mutate: $(GREMLINS)
	go run ./internal/tools/mutate -gremlins $(GREMLINS) $(MUTATE_FLAGS) ./internal/fleet ./internal/rollout

snapshots: $(CDK)
	UPDATE_SNAPSHOTS=1 go test -count=1 ./constructs/... ./examples/... ./cmd/asgrefresh/internal/report ./internal/rollout

# With -C and no package, Go shows the progress as it is printed.
soak:
	@mkdir -p .tools
	go test -C internal/sim/scenario -vet=off -timeout 0 -run Simulation -seeds 5000 -ledger "$(CURDIR)/.tools/soak.jsonl" $(SOAK_FLAGS)

fuzz:
	go test ./internal/spec -run '^$$' -fuzz FuzzDecodeProperties -fuzztime 30s -fuzzminimizetime 10x
	go test ./internal/spec -run '^$$' -fuzz FuzzPlain -fuzztime 10s -fuzzminimizetime 10x
	go test ./internal/rollout -run '^$$' -fuzz FuzzRecord -fuzztime 30s -fuzzminimizetime 10x

bench: $(EMULATOR)
	go run ./internal/tools/bench $(BENCH_FLAGS)

.PHONY: demo aws-demo aws-check aws-check-rehearsal cloud

# Built and not `go run`, which would hide the exit code and leave the program running after a signal.
demo: $(CDK)
	@go build -buildvcs=false -o .tools/bin/ ./internal/tools/demo
	@.tools/bin/demo

aws-demo: $(CDK)
	@go build -buildvcs=false -o .tools/bin/ ./internal/tools/demo
	@.tools/bin/demo -aws

aws-check:
	@go build -buildvcs=false -o .tools/bin/ ./internal/tools/awscheck
	@.tools/bin/awscheck -aws $(CHECK_FLAGS)

aws-check-rehearsal:
	@go build -buildvcs=false -o .tools/bin/ ./internal/tools/awscheck
	@.tools/bin/awscheck $(CHECK_FLAGS) -aws=false

cloud: $(CDK)
	@go build -buildvcs=false -o .tools/bin/ ./internal/tools/cloud
	@.tools/bin/cloud -env-file "$(CURDIR)/.tools/cloud.env" $(CLOUD_FLAGS)

.PHONY: install-test install-test-full

install-test:
	go test -tags install -count=1 -timeout 30m -short -v ./internal/tools/install

# Also compiles the app itself from its vendor directory, which no build cache helps with.
install-test-full:
	go test -tags install -count=1 -timeout 30m -v ./internal/tools/install

.PHONY: api upgrade-test release-fixtures released-source released-handler

api: $(APIDIFF) released-source
	@.ci/compare-api $(APIDIFF) $(RELEASED)

upgrade-test: released-handler
	go test -vet=off -count=1 ./internal/tools/upgrade -released "$(CURDIR)/$(RELEASED)"

# Writes only the fixtures that are missing.
release-fixtures: released-handler
	go test -vet=off -count=1 ./internal/tools/upgrade -released "$(CURDIR)/$(RELEASED)" -run Fixtures -write

# Unpacked anew each time, but always in one place, where the build cache knows it.
released-source:
	@git cat-file -e "$(RELEASE)^{commit}" 2>/dev/null || { \
		echo "The released commit $(RELEASE) is not in this checkout's git history." >&2; \
		echo "In a shallow clone, run: git fetch --unshallow" >&2; exit 1; }
	@rm -rf $(RELEASED) && mkdir -p $(RELEASED) && git archive $(RELEASE) | tar -x -C $(RELEASED)

released-handler: released-source
	GOWORK=off go build -C $(RELEASED) -buildvcs=false -ldflags='-s -w' -o bootstrap ./customresource/bootstrap

$(CDK): package-lock.json
	npm ci --no-audit --no-fund
	@touch $@

$(GOLANGCI_LINT):
	GOBIN="$(CURDIR)/.tools/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(APIDIFF):
	GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)

$(GREMLINS):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/go-gremlins/gremlins/cmd/gremlins@$(GREMLINS_VERSION)

$(GOVULNCHECK):
	GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/vuln/cmd/govulncheck@$(GOVULNCHECK_VERSION)

$(EMULATOR):
	GOBIN="$(CURDIR)/.tools/bin" go install github.com/aws/aws-lambda-runtime-interface-emulator/cmd/aws-lambda-rie@v0.0.0-20261030222936-bef5c4ba774d
