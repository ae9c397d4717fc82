# make          the command: with CUDA where there is nvcc or an NVIDIA driver, else for the CPU
# make cuda     with CUDA, or fail
# make mpi      as "make", with MPI; it needs Open MPI's mpicc
# make cpu      for the CPU alone, as "go build" does
# make install  as "make", then into PREFIX; also install-mpi and uninstall
# make dist     the release archives and their checksums, into dist/
# make demo     build, and factorize the built-in data set
# make test     the tests; with CUDA where "make" would build it in
# make test-mpi those that need mpirun
# make test-race  the tests of concurrency, under the race detector
# make bench    time the GPU engine beside PyTorch, into results/
# make bench-mpi  time ranks beside threads
# make lint     golangci-lint (built with Go 1.27) and go vet under each build tag; ruff and mypy
# make clean

MAKEFLAGS += --no-print-directory

PREFIX ?= $(HOME)/.local
VERSION := $(if $(wildcard .git),$(shell git describe --tags --always --dirty))
STAMP = -X betanmf/internal/app/cli.release=$(VERSION)
BUILD = go build -ldflags "$(STAMP)" -o betanmf

# CUDA is the toolkit's directory. Where there is none of version 12 or later, one is fetched into build/.
FETCHED := $(CURDIR)/build/cuda
NVCC_FOUND := $(firstword $(shell command -v nvcc || true) $(wildcard $(CUDA_HOME)/bin/nvcc /usr/local/cuda/bin/nvcc $(FETCHED)/bin/nvcc))
NVCC_SUPPORTED := $(if $(NVCC_FOUND),$(shell $(NVCC_FOUND) --version | grep -E 'release (1[2-9]|[2-9][0-9])\.'))
CUDA ?= $(if $(NVCC_SUPPORTED),$(abspath $(dir $(realpath $(NVCC_FOUND)))..),$(FETCHED))
NVCC := $(CUDA)/bin/nvcc
CONDA := $(firstword $(shell command -v micromamba || command -v mamba || command -v conda || true))
CUDA_PACKAGES := cuda-version=12.9 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev_linux-64
# nvcc rejects a host compiler that is newer than itself, and CUDA 12's headers conflict with glibc 2.41
# and later. Where the system has no compiler that works, one is fetched with its own C library headers.
# Every release of CUDA 12 and 13 accepts g++ 12.
FETCHED_CXX := $(CURDIR)/build/cuda-host/bin/x86_64-conda-linux-gnu-g++
CXX_PACKAGES := gxx_impl_linux-64=12 sysroot_linux-64=2.28
FIND_CXX = kernels/find-host-compiler $(NVCC) $(FETCHED_CXX)
DRIVER := $(wildcard /dev/nvidiactl /usr/lib/wsl/lib/libcuda.so.1)

ifeq ($(shell uname -sm),Linux x86_64)
CUDA_WANTED := $(wildcard $(NVCC))$(NVCC_FOUND)$(DRIVER)
CUDA_POSSIBLE := $(or $(CONDA),$(if $(wildcard $(NVCC)),$(shell $(FIND_CXX))))
endif
FLAVOUR := $(if $(and $(CUDA_WANTED),$(CUDA_POSSIBLE)),cuda,cpu)
ADVICE := building for the GPU needs Linux on x86-64, and either the CUDA toolkit (12 or 13) with a g++ and a glibc that it supports or else micromamba or conda to fetch them

# Machine code for Turing, Ampere and Ada, Hopper and, if nvcc knows it, Blackwell;
# PTX for the GPUs after them.
ARCHS ?= compute_75,code=sm_75 compute_80,code=sm_80 compute_90a,code=sm_90a compute_80,code=compute_80 \
	$(addprefix $(PORTABLE),$(filter sm_100 sm_120,$(shell $(NVCC) --list-gpu-code)))
PORTABLE := compute_80,code=
NVCCFLAGS = -std=c++20 -ftz=true -Xfatbin -compress-all $(addprefix -gencode arch=,$(ARCHS))
FATBINS := $(patsubst %.cu,%.fatbin,$(wildcard kernels/*.cu))
# RECORD prints what the fatbin $(1) is, if it has just been compiled.
RECORD = echo $(NVCCFLAGS) $$($(NVCC) --version | cksum) $$(cksum < $(1))

# With SYSROOT, the CUDA build takes its C library from there. "make dist" fetches an old one.
OLD_GLIBC := $(CURDIR)/build/glibc/x86_64-conda-linux-gnu/sysroot
# The last two flags put it before the system's directories, which gorgonia.org/cu names.
SYSROOT_FLAGS = $(if $(SYSROOT),--sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64 -idirafter /usr/include)

# gorgonia.org/cu asks for -lcuda. An empty archive answers, and gpu/internal/driver
# loads the real driver at run time.
CUDA_LDFLAGS = -L$(CURDIR)/build/stub $(SYSROOT_FLAGS)
CUDA_CFLAGS = $(SYSROOT_FLAGS) -Wno-deprecated-declarations -I$(CURDIR)/gpu/internal/driver/include -I$(CUDA)/include -I$(CUDA)/targets/x86_64-linux/include

MPICC ?= mpicc
MPI_FLAGS = $(or $(shell $(MPICC) --showme:$(1)),$(error building with MPI needs Open MPI: libopenmpi-dev from Debian, or openmpi from conda-forge))
# WITH is the environment for a build with the given tags.
WITH = CGO_ENABLED=1 \
	CGO_CFLAGS="-O2 $(if $(findstring cuda,$(1)),$(CUDA_CFLAGS)) $(if $(findstring mpi,$(1)),$(call MPI_FLAGS,compile))" \
	CGO_LDFLAGS="$(if $(findstring cuda,$(1)),$(CUDA_LDFLAGS)) $(if $(findstring mpi,$(1)),$(call MPI_FLAGS,link))"
CUDA_ENV = $(call WITH,cuda)
MPI_TAGS := $(if $(filter cuda,$(FLAVOUR)),cuda )mpi

.PHONY: all cpu cuda mpi kernels install install-mpi uninstall dist demo test test-cpu test-cuda test-exhaustive test-mpi test-race bench bench-mpi lint cuda-env clean
.DELETE_ON_ERROR:

all: $(FLAVOUR)
	$(if $(CUDA_WANTED),$(if $(CUDA_POSSIBLE),,@echo "This build is for the CPU alone: $(ADVICE)."))

cpu:
	$(BUILD) .

cuda: kernels
	$(CUDA_ENV) $(BUILD) -tags cuda .

mpi: $(if $(filter cuda,$(FLAVOUR)),kernels)
	$(call WITH,$(MPI_TAGS)) $(BUILD) -tags "$(MPI_TAGS)" .

# Each file to install, and its directory under PREFIX.
INSTALLED := betanmf:bin $(addprefix internal/app/cli/completions/,bash/betanmf:share/bash-completion/completions \
	zsh/_betanmf:share/zsh/site-functions fish/betanmf.fish:share/fish/vendor_completions.d)
# The shell leaves the ~ of PREFIX=~/dir to make.
EACH_INSTALLED = for pair in $(INSTALLED); do file=$${pair%:*} dir="$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)/$${pair\#*:}"; $(1) || exit; done

install: all
install-mpi: mpi
install install-mpi:
	@$(call EACH_INSTALLED,mkdir -p "$$dir" && install -v -m $$([ -x $$file ] && echo 755 || echo 644) $$file "$$dir")

uninstall:
	@$(call EACH_INSTALLED,rm -fv "$$dir/$${file##*/}")

DIST := dist
SYSTEMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
PACK = .ci/pack "$(DIST)" $(or $(VERSION),$(error this tree has no .git; name the release, as in: make dist VERSION=v1.0.0)) "$(STAMP)"

dist:
	rm -f "$(DIST)"/betanmf-*.tar.gz "$(DIST)"/betanmf-*.zip "$(DIST)"/SHA256SUMS
	@$(MAKE) $(SYSTEMS:%=dist-%) SYSROOT=$(or $(SYSROOT),$(OLD_GLIBC))
	cd "$(DIST)" && sha256sum betanmf-*.* > SHA256SUMS

dist-%:
	CGO_ENABLED=0 $(PACK) $*

# A fatbin that was made in any other way is compiled again, and a chosen ARCHS shows in the name.
dist-linux-amd64: $(NVCC)
	@rm -f $(filter-out $(FATBINS),$(wildcard kernels/*.fatbin))
	@for f in $(wildcard $(FATBINS)); do $(call RECORD,$$f) | cmp -s - build/$$f.record || rm $$f; done
	@$(MAKE) kernels
	$(CUDA_ENV) TAGS=cuda $(PACK) linux-amd64$(if $(filter-out file,$(origin ARCHS)),-some-cards)

demo: all
	./betanmf fit dataset:swimmer -k 17 --beta kl --force

test: test-$(FLAVOUR)

# Under -short, the conformance suite takes a sample of its shapes, values of β and models.
test-cpu:
	go test -short ./...

test-cuda: kernels
	$(CUDA_ENV) go test -short -tags cuda ./...

# The packages whose tests take more sizes without -short, such as the conformance suite on every backend of this build.
EXHAUSTIVE := ./cpu ./docs/recipes ./internal/app/cli ./matio ./nmf ./selection ./sell ./spike
test-exhaustive: $(if $(filter cuda,$(FLAVOUR)),kernels)
	$(if $(filter cuda,$(FLAVOUR)),$(CUDA_ENV) go test -tags cuda ./gpu $(EXHAUSTIVE),go test $(EXHAUSTIVE))

test-mpi:
	$(call WITH,mpi) go test -tags mpi -run MPI ./cluster ./internal/app/cli

# The race detector makes numerical loops about 20 times slower, so it runs only the tests of concurrency, chosen by name.
RACE_TESTS := Thread|Cores|Tree|Interrupt|Lock|Checkpoint|Restart|Search|Batch|Job|Blocks|Ranks|Stream
test-race:
	go test -race -run '$(RACE_TESTS)' -skip Conformance ./cpu ./internal/app/cli ./internal/outputdir ./matio ./nmf ./pipeline ./prepare ./selection ./sell ./spike

SUITE ?= gpu gpu-race
bench: kernels
	$(CUDA_ENV) go run -tags cuda ./bench $(SUITE)

bench-mpi: mpi
	$(call WITH,$(MPI_TAGS)) go run -tags "$(MPI_TAGS)" ./bench -command betanmf mpi

lint: kernels
	go vet ./...
	golangci-lint run
	$(CUDA_ENV) go vet -tags cuda ./...
	$(CUDA_ENV) golangci-lint run --build-tags cuda
	$(call WITH,mpi) go vet -tags mpi ./cluster ./internal/app/cli
	$(call WITH,mpi) golangci-lint run --build-tags mpi ./cluster ./internal/app/cli
	cd internal/kernel/_gen && go vet ./... && golangci-lint run
	ruff check bench
	ruff format --check bench
	mypy bench/peers

# eval "$(make cuda-env)" lets the go command take -tags cuda.
cuda-env:
	@$(MAKE) kernels >&2
	@echo 'export $(CUDA_ENV)'

kernels: $(NVCC) $(SYSROOT) build/stub/libcuda.a
	@$(MAKE) -s -q $(FATBINS) || { \
		cxx=$$($(FIND_CXX)) || { $(MAKE) $(FETCHED_CXX) && cxx=$(FETCHED_CXX); } && \
		$(MAKE) -s -j$(shell getconf _NPROCESSORS_ONLN) $(FATBINS) HOST_CXX="$$cxx"; }

kernels/%.fatbin: kernels/%.cu $(wildcard kernels/*.cuh)
	@echo nvcc $<
	$(NVCC) $(if $(HOST_CXX),-ccbin "$(HOST_CXX)") $(NVCCFLAGS) -fatbin -o $@ $<
	mkdir -p build/kernels && $(call RECORD,$@) > build/$@.record

build/stub/libcuda.a:
	mkdir -p $(@D)
	printf '!<arch>\n' > $@

$(FETCHED)/bin/nvcc:
	$(if $(CUDA_POSSIBLE),,$(error $(ADVICE)))
	$(CONDA) create -y -q -p $(FETCHED) --override-channels -c conda-forge $(CUDA_PACKAGES)

$(FETCHED_CXX):
	$(if $(CUDA_POSSIBLE),,$(error $(ADVICE)))
	$(CONDA) create -y -q -p $(CURDIR)/build/cuda-host --override-channels -c conda-forge $(CXX_PACKAGES)

$(OLD_GLIBC):
	$(or $(CONDA),$(error fetching glibc 2.17 needs micromamba or conda; SYSROOT=/ takes this system's own)) \
		create -y -q -p $(CURDIR)/build/glibc --override-channels -c conda-forge sysroot_linux-64=2.17

clean:
	rm -rf betanmf build dist $(FATBINS)
