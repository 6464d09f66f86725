# Installs what is missing, then calls CMake. INSTALL=no leaves system packages alone.
INSTALL ?= yes
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
BENCH_FLAGS ?=
CURVE_FLAGS ?= --output docs/images/shrink-curve.svg
FUZZ_SECONDS ?= 60
FUZZ_PARSERS ?= criteo_text npy npz safetensors manifest inference

BUILD_PACKAGES := g++ ccache cmake ninja-build libabsl-dev libcli11-dev libdnnl-dev libfmt-dev \
  libhwy-dev libtomlplusplus-dev libutf8proc-dev libxxhash-dev nlohmann-json3-dev \
  zlib1g-dev libboost1.81-dev
TEST_PACKAGES := curl libgtest-dev libgmock-dev python3-dev
LAUNCHER_PACKAGES := hostname iproute2 mpich munge openmpi-bin slurm-client slurmctld slurmd util-linux
ROCM_PACKAGES := clang-19 clang-tools-19 lld-19 libamdhip64-dev librocprim-dev
ROCM_DEVICE_LIBS := build/rocm/lib/amdgcn/bitcode
LINT_PACKAGES := clang-19 clang-format-19 clang-tidy-19 libomp-19-dev
WITH_PYTHON := -DHOTROW_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
# Threads that spin would hold up the test beside them.
CTEST = OMP_WAIT_POLICY=passive ctest -j $(JOBS) --output-on-failure --test-dir
install = $(if $(filter yes,$(INSTALL)),@scripts/install_packages $(1))
CONDA_FORGE := .venv/bin/python -B scripts/conda_forge.py
# The last one's wheel serves all later versions.
WHEEL_PYTHONS ?= 3.10 3.11 3.12

# Whose compiler and libraries `make` and `make python` use. Tests always need the system's.
HOTROW_TOOLCHAIN ?= $(shell [ $(INSTALL) = no ] || [ "$$(uname -m)" != x86_64 ] || \
  scripts/install_packages --check $(BUILD_PACKAGES) && echo system || echo conda-forge)
ifeq ($(HOTROW_TOOLCHAIN),system)
build_tools = $(call install,$(BUILD_PACKAGES) $(1))
else
build_tools = .venv/bin/pip install -q -r scripts/requirements-toolchain.txt
all python: override CMAKE_FLAGS += -DHOTROW_TOOLCHAIN=$(HOTROW_TOOLCHAIN)
all python: export PATH := $(CURDIR)/.venv/bin:$(PATH)
endif

.PHONY: all python wheel docs demo test test-release test-sanitize test-launchers test-export \
  test-torch test-docs test-s3 test-readers test-rocm test-wheel test-source soak fuzz lint \
  lint-cpp lint-python format bench speed-chart shrink-curve gpu-bundle test-packages \
  other-packages clean
.NOTPARALLEL:

all: .venv/requirements.installed
	$(call build_tools)
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target hotrow hotrow_predictor

# Makes build/python a folder for PYTHONPATH.
python: .venv/requirements-dev.installed
	$(call build_tools,python3-dev)
	cmake --preset release --log-level=WARNING $(WITH_PYTHON) $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target hotrow _native

# The wheels share a build folder and one Arrow, so the engine compiles once.
wheel: .venv/requirements.installed .venv/wheel.installed $(WHEEL_PYTHONS:%=build/pythons/%)
	rm -rf build/dist
	for version in $(WHEEL_PYTHONS); do \
	  CMAKE_ARGS="$(CMAKE_FLAGS) -DPYARROW_DIR=$$(echo $(CURDIR)/.venv/lib/python3*/site-packages/pyarrow)" \
	  HOTROW_TOOLCHAIN=conda-forge SKBUILD_BUILD_DIR=build/wheel CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) \
	    build/pythons/$$version/bin/python -m pip wheel --no-deps -w build/dist/bare . || exit; \
	done
	PATH=$(CURDIR)/.venv/bin:$$PATH auditwheel repair --plat manylinux_2_28_x86_64 --only-plat \
	  -w build/dist build/dist/bare/*.whl
	rm -r build/dist/bare

# Writes the options page, and builds the manual as a site in build/site.
docs: all .venv/docs.installed
	build/hotrow --help=markdown >docs/reference/options.md
	.venv/bin/mkdocs build --strict

demo: all
	@mkdir -p build/demo
	build/hotrow generate build/demo/train.tsv --rows 1000000 --seed 1 --overwrite
	build/hotrow generate build/demo/val.tsv --rows 100000 --seed 2 --overwrite
	build/hotrow train --config examples/small.toml --output_dir build/demo/run --overwrite \
	  --train_data build/demo/train.tsv --val_data build/demo/val.tsv

# All that `make test` and `make lint-cpp` install, so that the two can run at once.
test-packages: .venv/requirements-dev.installed .venv/export.installed
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES))

# Likewise for the other test targets.
other-packages: $(ROCM_DEVICE_LIBS) build/tools $(WHEEL_PYTHONS:%=build/pythons/%) \
  $(patsubst %,.venv/%.installed,launchers bench readers wheel docs)
	$(call install,$(LAUNCHER_PACKAGES) $(ROCM_PACKAGES) chromium)

test: test-release test-sanitize

test-release: .venv/requirements-dev.installed .venv/export.installed
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES))
	cmake --preset release --log-level=WARNING -DHOTROW_TESTS=ON $(WITH_PYTHON) $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS)
	$(CTEST) build
	.venv/bin/pytest -q -rs -m "not launchers"

test-sanitize: .venv/requirements-dev.installed .venv/export.installed
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES))
	cmake --preset sanitize --log-level=WARNING
	cmake --build build/sanitize -j $(JOBS)
	$(CTEST) build/sanitize
	HOTROW=build/sanitize/hotrow .venv/bin/pytest -q tests/commands

# Needs no ROCm and no card. It shares the objects of test-release, but for the GPU back end's.
test-rocm: .venv/requirements-dev.installed $(ROCM_DEVICE_LIBS)
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES) $(ROCM_PACKAGES))
	cmake --preset release --log-level=WARNING -DHOTROW_TESTS=ON \
	  -DHOTROW_ROCM_CHECK=$(CURDIR)/$(ROCM_DEVICE_LIBS) $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target rocm_tests
	$(CTEST) build/tests/rocm -C rocm --no-tests=error
	.venv/bin/pytest -q -rs tests/rocm tests/cuda -k rocm

# Needs root, for network namespaces. Nothing here may be skipped.
test-launchers: all .venv/requirements-dev.installed .venv/launchers.installed
	$(call install,$(LAUNCHER_PACKAGES))
	HOTROW_LAUNCHERS=1 .venv/bin/pytest -q -m launchers

test-export: all .venv/requirements-dev.installed .venv/bench.installed .venv/export.installed
	.venv/bin/pytest -q tests/export

# What a run writes, read by the programs that it is for.
test-readers: all .venv/requirements-dev.installed .venv/readers.installed
	$(call install,chromium)
	.venv/bin/pytest -q tests/readers

test-torch: python .venv/launchers.installed
	.venv/bin/pytest -q tests/torch

# Runs the manual's commands, and builds its site.
test-docs: python $(patsubst %,.venv/%.installed,docs export launchers)
	$(call install,curl)
	.venv/bin/pytest -q tests/docs

test-s3: python build/tools
	.venv/bin/pytest -q tests/s3

test-wheel: wheel build/tools build/pythons/3.10 build/pythons/3.14 .venv/requirements-dev.installed \
  .venv/launchers.installed
	.venv/bin/pytest -q tests/wheel/test_wheel.py

# It installs the last commit. After `make wheel`, ccache has most of its objects.
test-source: wheel build/tools build/pythons/3.10 .venv/requirements-dev.installed
	.venv/bin/pytest -q tests/wheel/test_source.py

soak: all .venv/requirements-dev.installed
	HOTROW_SOAK_KILLS=100 .venv/bin/pytest -q -k kills_at_random_moments

fuzz: .venv/requirements.installed
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES) clang-19 libclang-rt-19-dev libomp-19-dev)
	cmake --preset fuzz --log-level=WARNING
	cmake --build build/fuzz -j $(JOBS) --target fuzzer
	cd build/fuzz && for parser in $(FUZZ_PARSERS); do \
	  ./fuzzer corpus/$$parser -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
	    -print_final_stats=1 -artifact_prefix=$$parser- || exit; \
	done

SOURCES = $(shell find api bench cli examples python src tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

lint: lint-cpp lint-python

lint-cpp: .venv/requirements-dev.installed
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES) $(LINT_PACKAGES))
	@clang-format-19 --dry-run --Werror $(SOURCES)
	cmake --preset lint --log-level=WARNING $(WITH_PYTHON)
	run-clang-tidy-19 -p build/lint -j $(JOBS) -quiet -config-file .clang-tidy '^(?!.*/nanobind/)'

# mypy needs PyTorch's types.
lint-python: .venv/requirements-dev.installed .venv/launchers.installed build/tools
	build/tools/bin/actionlint .github/workflows/*.yml
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

format: .venv/requirements-dev.installed
	@clang-format-19 -i $(SOURCES)
	.venv/bin/ruff format

bench: python .venv/bench.installed .venv/export.installed .venv/quality.installed \
  .venv/serving.installed build/recommending/installed
	$(call install,time wrk)
	cmake --build build -j $(JOBS) --target predict_rate read_rate
	.venv/bin/python bench/run.py --hotrow build/hotrow --work_dir build/bench \
	  --recommending_python build/recommending/bin/python $(BENCH_FLAGS)

speed-chart: .venv/chart.installed
	.venv/bin/python bench/speed_chart.py build/bench/results.json --output docs/images/speed.svg

shrink-curve: all .venv/chart.installed
	.venv/bin/python bench/shrink_curve.py --hotrow build/hotrow $(CURVE_FLAGS)

# Built by Python 3.12 or later, the extension loads into all of those.
BUNDLE_PYTHON ?= $(shell scripts/gpu_bundle/find_python $(CURDIR)/.venv/bin/python)
gpu-bundle: .venv/requirements-dev.installed
	$(call install,$(BUILD_PACKAGES) $(TEST_PACKAGES))
	cmake --preset release --log-level=WARNING -DHOTROW_TESTS=ON -DHOTROW_PYTHON=ON \
	  -DHOTROW_ALL_CARDS=ON -DPython_EXECUTABLE=$(BUNDLE_PYTHON) $(CMAKE_FLAGS)
	cmake --build build -j $(JOBS) --target hotrow gpu_tests _native
	.venv/bin/python scripts/gpu_bundle/pack.py build build/hotrow-gpu.tar.xz

clean:
	rm -rf build

.venv/bin/pip:
	@python3 -c "import ensurepip" 2>/dev/null || [ $(INSTALL) = no ] || scripts/install_packages python3-venv
	python3 -m venv .venv

.venv/requirements-dev.installed: .venv/requirements.installed
.venv/requirements.installed .venv/requirements-dev.installed: .venv/%.installed: %.txt | .venv/bin/pip
	@echo "Installing $< into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/bench.installed: bench/requirements.txt bench/requirements-no-deps.txt | .venv/bin/pip
	@echo "Installing PyTorch and TorchRec into .venv: several gigabytes"
	.venv/bin/pip install -q -r bench/requirements.txt
	.venv/bin/pip install -q --no-deps -r bench/requirements-no-deps.txt
	@touch $@

.venv/quality.installed: bench/requirements-quality.txt | .venv/bin/pip
	@echo "Installing CatBoost and LightGBM into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/serving.installed: bench/requirements-serving.txt | .venv/bin/pip
	@echo "Installing FastAPI and uvicorn into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

build/recommending/installed: bench/requirements-recommending.txt | .venv/bin/pip
	@echo "Installing RecTools and FAISS into $(@D): several gigabytes"
	python3 -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	@touch $@

.venv/chart.installed: bench/requirements-chart.txt | .venv/bin/pip
	@echo "Installing Matplotlib into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

$(ROCM_DEVICE_LIBS): | .venv/requirements.installed
	@echo "Installing rocm-device-libs from conda-forge into build/rocm"
	$(CONDA_FORGE) build/rocm --no_deps 'rocm-device-libs 6.4.3.*'

build/tools: | .venv/requirements.installed
	@echo "Installing MinIO, actionlint and bubblewrap from conda-forge into $@"
	$(CONDA_FORGE) $@ minio-server actionlint bubblewrap

build/pythons/%: | .venv/requirements.installed
	@echo "Installing Python $* from conda-forge into $@"
	$(CONDA_FORGE) $@ 'python $*.*' pip

.venv/docs.installed: docs/requirements.txt | .venv/bin/pip
	@echo "Installing MkDocs into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/wheel.installed: python/requirements-wheel.txt | .venv/bin/pip
	@echo "Installing auditwheel into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/export.installed: tests/export/requirements.txt | .venv/bin/pip
	@echo "Installing ONNX Runtime into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/readers.installed: tests/readers/requirements.txt | .venv/bin/pip
	@echo "Installing TensorBoard, Playwright and MLPerf's log parser into .venv"
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/launchers.installed: tests/ranks/requirements.txt | .venv/bin/pip
	@echo "Installing PyTorch and torchx into .venv: several gigabytes"
	.venv/bin/pip install -q -r $<
	@touch $@
