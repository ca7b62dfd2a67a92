# `./dev lint` and `./dev format`. To add a linter, name it below and write a lint_NAME function
# that takes the files to check.
# shellcheck shell=bash disable=SC2154 # Variables are shared with ./dev.

# The quick ones first.
linters=(clang-format luacheck shellcheck buf lua-language-server python warnings clang-tidy)

c_files='\.(c|cc|h)$'
declare -A linter_files=(
  [clang-format]=$c_files
  [luacheck]='\.lua$|^\.luacheckrc$'
  [shellcheck]='\.sh$|^dev$|^\.ci/run$'
  [buf]='^proto/.*\.proto$'
  [lua-language-server]='^lua/.*\.lua$'
  [python]='\.py$'
  [warnings]=$c_files
  [clang-tidy]=$c_files
)

lint_clang-format() {
  install_packages clang-format-14
  clang-format-14 --dry-run --Werror "$@"
}

lint_luacheck() {
  install_packages lua-check
  luacheck --quiet --codes --no-color "$@"
}

lint_shellcheck() {
  install_packages shellcheck
  shellcheck --external-sources "$@"
}

lint_buf() {
  use_tool buf
  buf lint "${@/#/--path=}"
}

# Types flow between files, so this always checks all of lua/.
lint_lua-language-server() {
  use_tool lua-language-server
  local report state=$cache/lua-language-server
  if ! report=$(lua-language-server --check="$root/lua" --configpath="$root/.luarc.json" \
    --checklevel=Warning --logpath="$state/log" --metapath="$state/meta"); then
    # Without its progress bar and colours.
    sed -E 's/.*\r//; s/\x1b\[[0-9;]*m//g' <<<"$report"
    return 1
  fi
}

lint_python() {
  install_packages black flake8 mypy
  local status=0
  "$python" -m black --quiet --check --diff --line-length=100 "$@" || status=1
  "$python" -m flake8 --max-line-length=100 --extend-ignore=E203 "$@" || status=1
  "$python" -m mypy --strict --no-error-summary --cache-dir="$cache/mypy" "$@" || status=1
  return "$status"
}

configure_everything() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  configure LUAD_TESTS=ON LUAD_BENCH=ON LUAD_WERROR=ON
}

# This builds everything, whatever the paths. The tests then run on the same build.
lint_warnings() {
  configure_everything
  compile all
}

lint_clang-tidy() {
  install_packages clang-tidy-19 clang-tools-19 python3
  configure_everything
  compile luad_proto # For the generated headers.
  "$python" scripts/tidy.py --llvm-version 19 --build "$build" --cache "$cache/clang-tidy" "$@"
}

# Sets $sources to the project's files under the given paths, or to all of them, and goes to the
# top of the checkout, to which they are relative.
find_sources() {
  local path paths=()
  for path; do
    [[ -e $path ]] || usage_error "'$path' is neither a linter nor a file"
    paths+=("./$(realpath --relative-to="$root" -- "$path")")
  done
  cd "$root" || exit
  mapfile -t sources < <(
    find "${paths[@]:-.}" -regextype posix-extended \
      -type d -regex '(\./)+(build[^/]*|\.git|\.cache)' -prune -o -type f -print |
      sed -E 's|^(\./)+||' | sort -u
  )
}

# Sets $files to those of $sources that a linter reads, and fails if there are none.
select_files() {
  mapfile -t files < <(printf '%s\n' "${sources[@]}" | grep -E "${linter_files[$1]}")
  ((${#files[@]}))
}

dev_lint() {
  local chosen=("${linters[@]}") linter started status ran=0 failed=()
  if [[ -n ${1:-} && -v linter_files[$1] ]]; then
    chosen=("$1")
    shift
  fi
  find_sources "$@"

  for linter in "${chosen[@]}"; do
    select_files "$linter" || continue
    started=$SECONDS
    # Not `( ... ) || ...`, which would turn -e off inside.
    set +e
    (
      set -e
      "lint_$linter" "${files[@]}"
    )
    status=$?
    set -e
    ran=$((ran + 1))
    if ((status == 0)); then
      say "$linter passed in $((SECONDS - started)) s"
    else
      say "$linter FAILED"
      failed+=("$linter")
    fi
  done

  ((ran)) || usage_error "found no file to check"
  if ((${#failed[@]})); then
    say "lint failed: ${failed[*]}"
    exit 1
  fi
}

dev_format() {
  find_sources "$@"
  if select_files clang-format; then
    install_packages clang-format-14
    clang-format-14 -i "${files[@]}"
  fi
  if select_files python; then
    install_packages black
    "$python" -m black --quiet --line-length=100 "${files[@]}"
  fi
}
