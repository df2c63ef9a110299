# MPICC selects the MPI. Each has its own build directory, because changing it rebuilds nothing.
MPI_CHOSEN := $(MPICC)
export MPICC ?= mpicc
BUILD := $(if $(filter mpicc,$(MPICC)),target,target/$(subst /,-,$(MPICC:mpicc.%=%)))
CARGO := CARGO_TARGET_DIR=$(BUILD) cargo
PREFIX ?= $(HOME)/.local

SCRIPTS := .ci/run tests/testbed $(wildcard scripts/*)
RUFF := target/ruff/bin/ruff

.PHONY: build demo test test-one lint soak bench bench-one install clean

build:
	@scripts/need build
	$(CARGO) build --locked --release --package fatnode-cli --package heat

demo: build
	@scripts/demo $(BUILD)

test:
ifdef MPI_CHOSEN
	$(MAKE) lint test-one
else
	$(MAKE) lint test-one MPICC=mpicc.openmpi
	$(MAKE) test-one MPICC=mpicc.mpich
endif

test-one:
	@scripts/need build test
	$(CARGO) test --locked --workspace --no-fail-fast

lint:
	@scripts/need build lint
	@$(MAKE) --silent $(RUFF)
	cargo fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- --deny warnings
	shellcheck $(SCRIPTS)
	$(RUFF) check --no-cache .
	$(RUFF) format --no-cache --check .

$(RUFF):
	python3 -m venv target/ruff
	target/ruff/bin/pip install --quiet --disable-pip-version-check ruff==0.17.8

TRIALS ?= 1000
FIRST ?= 0
soak:
	@scripts/need build test
	$(CARGO) build --locked --package heat --package fatnode-checkpoint-tests
	$(BUILD)/debug/soak $(TRIALS) $(FIRST)

bench:
	rm -f target/bench.json
	$(MAKE) bench-one
ifndef MPI_CHOSEN
ifneq ($(filter p%,$(or $(ONLY),p)),)
	$(MAKE) bench-one MPICC=mpicc.mpich PART=progress.
endif
endif

bench-one:
	@scripts/need build bench
	$(CARGO) build --locked --release --package fatnode-cli --package heat --package fatnode-bench
	$(BUILD)/release/fatnode-bench target/bench.json $(ONLY) $(PART)

install: build
	install -D $(BUILD)/release/fatnode "$(PREFIX)/bin/fatnode"

clean:
	rm -rf target
