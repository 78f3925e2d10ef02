CARGO ?= cargo
PREFIX ?= /usr/local
DIST ?= dist
# LLVM lists the major versions of clang to build for. The default is each one that is installed.
DEFAULT_LLVM := $(shell LLVM="$(LLVM)" scripts/llvm.sh default)
ifeq ($(DEFAULT_LLVM),)
$(error LLVM="$(LLVM)" is invalid)
endif

TARGET := $(or $(CARGO_TARGET_DIR),target)
BIN := $(if $(filter /%,$(TARGET)),,$(CURDIR)/)$(TARGET)/release
# For cargo commands that need neither the plugins nor the runtimes.
COMMANDS_ONLY := PRUSTSAN_COMMANDS_ONLY=1
# For cargo commands that build the plugin's package themselves.
PLUGIN_FEATURES := --no-default-features --features prustsan-plugin/llvm$(DEFAULT_LLVM)
# Another selection of packages would change the dependencies' features, and compile them again.
TEST_WORKSPACE := $(COMMANDS_ONLY) PRUSTSAN_BIN="$(BIN)" \
	$(CARGO) test --workspace $(PLUGIN_FEATURES) --no-fail-fast

.PHONY: all packages demo test test-llvm programs lint install dist bench dev

all: packages
	$(CARGO) build --release

packages:
	@scripts/packages.sh build

# The example must fail: that is what a report does.
demo: all
	"$(BIN)/prustsan-cc" -fsanitize=address -g examples/use-after-free.c -o "$(TARGET)/demo"
	@"$(TARGET)/demo"; test $$? = 1

test: all
	@scripts/packages.sh programs test dist
	$(TEST_WORKSPACE)

# Runs the program tests whose names hold a word of FILTER, with the commands as they are.
programs:
	@scripts/packages.sh programs
	PRUSTSAN_BIN="$(BIN)" PRUSTSAN_FILTER="$(FILTER)" \
		$(CARGO) test --quiet --package prustsan-tests --test programs

# Runs TESTS with a fetched clang VERSION, for which the build must have a plugin.
TESTS ?= ir programs widen
test-llvm:
	@scripts/packages.sh programs test
	prefix=$$(scripts/llvm.sh toolchain $(VERSION)) && PRUSTSAN_CLANG="$$prefix/bin/clang" \
		PRUSTSAN_FILTER="$(FILTER)" $(TEST_WORKSPACE) --quiet $(TESTS:%=--test %)

SHIM := $(wildcard src/llvm/shim/* src/passes/*.cpp)
C_SOURCES := $(wildcard packaging/src/*.c benches/programs/concurrent/*.c)
CXX_SOURCES := $(wildcard benches/programs/concurrent/*.cpp)
# Checks the files that standard input names, with the compiler flags that follow.
TIDY := xargs -P2 -I{} clang-tidy-$(DEFAULT_LLVM) --quiet {} --
lint: packages
	@scripts/packages.sh lint bench
	$(CARGO) fmt --all --check
	$(COMMANDS_ONLY) $(CARGO) clippy --workspace $(PLUGIN_FEATURES) --all-targets -- -D warnings
	clang-format-$(DEFAULT_LLVM) --dry-run -Werror $(SHIM) $(C_SOURCES) $(CXX_SOURCES)
	printf '%s\n' $(filter %.cpp,$(SHIM)) | \
		$(TIDY) -std=c++17 -isystem "$$(llvm-config-$(DEFAULT_LLVM) --includedir)"
	printf '%s\n' $(C_SOURCES) | $(TIDY) -std=gnu2x
	printf '%s\n' $(CXX_SOURCES) | $(TIDY) -std=c++20
	shellcheck .ci/run scripts/*.sh

# `make -o all install` takes the build as it is, which suits `sudo`.
install: all
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/lib"
	install -s "$(BIN)/prustsan" "$(BIN)/prustsan-cc" "$(DESTDIR)$(PREFIX)/bin"
	find "$(BIN)" -maxdepth 1 -lname prustsan-cc -exec cp -Pf {} "$(DESTDIR)$(PREFIX)/bin" \;
	rm -rf "$(DESTDIR)$(PREFIX)/lib/prustsan"
	cp -RP "$(BIN)/lib/prustsan" "$(DESTDIR)$(PREFIX)/lib"

dist: export LLVM := $(or $(LLVM),$(shell scripts/llvm.sh supported))
dist: all
	@scripts/packages.sh dist
	rm -rf "$(TARGET)/stage"
	$(MAKE) -o all install DESTDIR= PREFIX="$(TARGET)/stage"
	scripts/dist.sh "$(TARGET)/stage" "$(DIST)"

# ARGS=--help lists the filters. Stock and prustsan both use the default version of clang.
bench: all
	@scripts/packages.sh bench
	@PRUSTSAN_BIN="$(BIN)" PRUSTSAN_CLANG="$(BIN)/lib/prustsan/llvm/bin/clang" \
		$(CARGO) run --quiet --package prustsan-bench -- $(ARGS)

# Rebuilds only PARTS, barely optimized unless PROFILE=full.
PARTS ?= plugin address hwaddress thread address-thread
PROFILE ?= quick
dev:
	$(COMMANDS_ONLY) $(CARGO) build --release
	$(CARGO) run --quiet --package prustsan-packaging -- "$(TARGET)" $(PROFILE) $(PARTS)
