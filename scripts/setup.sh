# Installing and building, for ./dev. Nothing here reads standard input or writes standard output:
# those belong to the script that `./dev run` runs.
# shellcheck shell=bash disable=SC2034,SC2154 # Variables are shared with ./dev.

build=$root/build
cache=${XDG_CACHE_HOME:-$HOME/.cache}/luad
python=/usr/bin/python3 # The one that Debian's Python packages are installed for.
ctest_flags=(--parallel "$(nproc)" --output-on-failure --no-tests=error)

build_packages=(
  ca-certificates ccache cmake curl g++ ninja-build patch pkg-config
  libabsl-dev libboost-context-dev libcli11-dev libcurl4-openssl-dev libedit-dev libfmt-dev
  libgrpc++-dev libmimalloc-dev libmsgpack-cxx-dev libprotobuf-dev libsqlite3-dev libssl-dev
  zlib1g-dev
  protobuf-compiler protobuf-compiler-grpc rapidjson-dev
)
test_packages=(libgmock-dev libgtest-dev liblua5.4-dev lua5.4)
fuzz_packages=(clang-19 libclang-rt-19-dev llvm-19) # The last has the symbolizer.
# None of these leaves a server running. redis-server would, but its program is in redis-tools;
# tarantool comes with no instance enabled.
bench_packages=(lua-cjson lua5.4 nghttp2-client python3 redis-tools tarantool)

# What Debian does not package comes from conda-forge.
declare -A tool_versions=([buf]=1.66.0 [grpcurl]=1.9.3 [lua-language-server]=3.17.1)

say() { echo "dev: $*" >&2; }

usage_error() {
  say "$*; see ./dev help"
  exit 2
}

# install_packages NAME...: installs those of the Debian packages that are missing.
install_packages() {
  # On other systems the user installs the libraries, and CMake names any that is missing.
  command -v apt-get >/dev/null || return 0

  local installed name missing=()
  installed=$(dpkg-query --show --showformat='<${Package} ${db:Status-Status}>' "$@" 2>&1) || true
  for name; do
    [[ $installed == *"<$name installed>"* ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "installing ${missing[*]}"
  {
    # One broken source fails the update, though the others may have all that is needed.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends --no-remove "${missing[@]}"
  } </dev/null >&2 || {
    say "could not install them; as root, run: apt-get install ${missing[*]}"
    exit 1
  }
}

# use_tool NAME: puts the pinned version of a tool on PATH. Without micromamba, a copy that the
# user installed will do.
use_tool() {
  local name=$1 version=${tool_versions[$1]}
  local prefix=$cache/tools/$name-$version
  if [[ ! -e $prefix/complete ]] && command -v micromamba >/dev/null; then
    say "installing $name $version in $prefix"
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
      "$name=$version" </dev/null >&2 && touch "$prefix/complete"
  fi
  if [[ -e $prefix/complete ]]; then
    PATH=$prefix/bin:$PATH
  elif ! command -v "$name" >/dev/null; then
    say "$name is missing: put $name $version on PATH, or install micromamba" \
      "(https://mamba.readthedocs.io), with which ./dev fetches it from conda-forge"
    return 1
  fi
}

install_for_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  use_tool grpcurl || say "going on without grpcurl"
}

# Two commands at once take turns in the build folder.
locked_cmake() {
  mkdir -p "$build"
  # Relative paths let checkouts in different folders share the compiler's cache.
  CCACHE_BASEDIR=$root flock --close "$build" cmake "$@" </dev/null >&2
}

# configure [OPTION=VALUE...]: makes sure that the build folder has these CMake options. An option
# stays set afterwards, so going from one command to another rebuilds nothing.
configure() {
  local option flags=()
  if [[ ! -e $build/build.ninja ]]; then
    flags=(--fresh -G Ninja -DLUAD_TESTS=OFF -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache "${@/#/-D}")
  else
    for option; do
      grep -qx "${option/=/:[A-Z]*=}" "$build/CMakeCache.txt" || flags+=("-D$option")
    done
  fi
  ((${#flags[@]} == 0)) || locked_cmake -S "$root" -B "$build" --log-level=WARNING "${flags[@]}"
}

# compile TARGET...
compile() {
  locked_cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@"
}
