ITC_ENV ?= $(CURDIR)/.env
BENCH_ENV ?= $(ITC_ENV)-bench
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
STAMP := $(ITC_ENV)/.environment.yml
export PATH := $(ITC_ENV)/bin:$(PATH)

.PHONY: build demo test install package lint format bench clean

build: build/build.ninja
	cmake --build build -j $(JOBS) --target itc-quant

$(STAMP): environment.yml
$(BENCH_ENV)/.environment.yml: bench/environment.yml
$(STAMP) $(BENCH_ENV)/.environment.yml:
	@test -n "$(CONDA)" || { echo "itc-quant needs micromamba, mamba or conda: see https://mamba.readthedocs.io"; exit 2; }
	cmp -s $< $@ || $(CONDA) env create --yes --quiet --prefix "$(@D)" --file $<
	cp $< $@

build/build.ninja: $(STAMP)
	cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$(ITC_ENV)" -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++

demo: build
	build/itc-quant --bits 8 --narrow models/fashion_cnn.pt2 --calib models/fashion_calib.npz \
	  --eval models/fashion_eval.npz -o build/fashion_cnn.quant
	build/itc-quant verify build/fashion_cnn.quant

test: build/build.ninja
	tests/install_cross_tools.sh
	cmake --build build -j $(JOBS)
	ctest --test-dir build -j $(JOBS) --output-on-failure

install: build
	cmake --install build --prefix "$(PREFIX)"

package: build
	rm -rf dist
	python -m hatchling build --target wheel --directory dist
	python packaging/conda_package.py dist/*.whl dist/conda

C_FILES = $(shell git ls-files '*.cpp' '*.hpp' '*.c' '*.h')

lint: build/build.ninja
	cmake --build build -j $(JOBS)
	clang-format --dry-run --Werror $(C_FILES)
	run-clang-tidy -quiet -p build -j $(JOBS) '^$(CURDIR)/(?!build/)'
	ruff check .
	ruff format --check .
	mypy $(shell git ls-files '*.py' ':!tests')

format: $(STAMP)
	clang-format -i $(C_FILES)
	ruff format .

BENCHES ?= cpu tool_speed mcu aarch64_instructions accuracy onnx_exports samples overheads public_models

bench: build $(BENCH_ENV)/.environment.yml
	@test -d "$(SHARED)/zoo" || { echo "give the folder that holds zoo/ and mcu/: make bench SHARED=DIR"; exit 2; }
	status=0; for name in $(BENCHES); do \
	  "$(BENCH_ENV)/bin/python" bench/$$name.py build/itc-quant "$(SHARED)" || status=1; done; exit $$status

clean:
	rm -rf build
