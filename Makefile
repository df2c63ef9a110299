# MPICC selects the MPI. Each has its own build directory, because changing it rebuilds nothing.
MPI_CHOSEN := $(MPICC)
export MPICC ?= mpicc
BUILD := $(if $(filter mpicc,$(MPICC)),target,target/$(subst /,-,$(MPICC:mpicc.%=%)))
CARGO := CARGO_TARGET_DIR=$(BUILD) cargo
NEED := scripts/need

# docs/install.md explains these. The tests of the installation use PROFILE=dev.
PREFIX ?= $(HOME)/.local
PROFILE := release
found = $(shell $(2) >/dev/null 2>&1 && echo $(1))
WITH ?= c $(call found,fortran,$(or $(filter-out f77,$(FC)),$(subst mpicc,mpif90,$(MPICC))) --version) \
    $(call found,python,python3 --version) $(call found,hdf5,test -d "$$HDF5_DIR" || pkg-config --exists hdf5)
LIBRARIES = $(sort $(patsubst fortran,c,$(filter c fortran python,$(WITH))))

SCRIPTS := .ci/run tests/testbed packaging/dist packaging/install packaging/test-install $(wildcard scripts/*)
RUFF := target/ruff/bin/ruff
MYPY := target/mypy/bin/mypy

.PHONY: build demo test test-one lint soak storm scale bench bench-one install dist test-install clean

build:
	@$(NEED) build hdf5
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
	@$(NEED) build hdf5 test
	$(CARGO) test --locked --workspace --no-fail-fast

lint:
	@$(NEED) build hdf5 lint
	@$(MAKE) --silent $(RUFF) $(MYPY)
	cargo fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- --deny warnings
# The workspace as a whole always has HDF5, and users may not.
	$(CARGO) clippy --locked --package fatnode --package fatnode-c -- --deny warnings
	shellcheck $(SCRIPTS)
	$(RUFF) check --no-cache .
	$(RUFF) format --no-cache --check .
	$(MYPY)

$(RUFF):
	python3 -m venv target/ruff
	target/ruff/bin/pip install --quiet --disable-pip-version-check ruff==0.17.8

$(MYPY):
	python3 -m venv target/mypy
	target/mypy/bin/pip install --quiet --disable-pip-version-check mpi4py==4.1.2 mypy==2.5.0 numpy==2.4.6

TRIALS ?= 1000
FIRST ?= 0
soak:
	@$(NEED) build hdf5 test
	$(CARGO) build --locked --package heat --package fatnode-checkpoint-tests
	$(BUILD)/debug/soak $(TRIALS) $(FIRST)

DURATION ?= 3600
storm:
	@$(NEED) build hdf5 test
	$(CARGO) build --locked --package fatnode-cli --package heat --package fatnode-product-tests
	unshare --mount $(BUILD)/debug/storm $(DURATION) $(FIRST)

scale:
	@$(NEED) build hdf5 test
	$(CARGO) test --locked --workspace -- --ignored --test-threads 1 scale::

# The rows that the MPI has a part in.
ALSO_UNDER_MPICH := colocate.launch colocate.profile interfaces. offload.c progress.
wanted = $(strip $(foreach part,$(1),$(if $(filter $(ONLY)%,$(part))$(filter $(part)%,$(ONLY)),$(part))))

bench:
	rm -f target/bench.json
	$(MAKE) bench-one
ifndef MPI_CHOSEN
ifneq ($(call wanted,$(ALSO_UNDER_MPICH)),)
	$(MAKE) bench-one MPICC=mpicc.mpich PARTS="$(call wanted,$(ALSO_UNDER_MPICH))"
endif
endif

bench-one:
	@$(NEED) build hdf5 bench
	$(CARGO) build --locked --release $(addprefix --package=,fatnode-cli heat fatnode-bench fatnode-c fatnode-python)
	for part in $(or $(PARTS),""); do $(BUILD)/release/fatnode-bench target/bench.json $(ONLY) "$$part" || exit; done

install:
	@$(NEED) build $(filter hdf5,$(WITH))
	$(CARGO) build --locked --profile $(PROFILE) $(addprefix --package=fatnode-,cli $(LIBRARIES)) \
	    $(if $(filter hdf5,$(WITH)),$(LIBRARIES:%=--features=fatnode-%/hdf5))
	packaging/install $(BUILD)/$(PROFILE:dev=debug) "$(PREFIX)" $(WITH)

dist:
	@packaging/dist

test-install:
	@$(NEED) build hdf5 test
	packaging/test-install $(ROUTES)

clean:
	rm -rf target
