# `./dev sanitize` and `./dev fuzz`. Each kind of build has a folder of its own.
# shellcheck shell=bash disable=SC2154 # Variables are shared with ./dev.

dev_sanitize() {
  local kind=${1:-thread} target=all chosen=()
  shift || true
  if [[ $kind == thread ]]; then
    # tests/CMakeLists.txt says which programs these are.
    target=runtime_test_programs chosen=(--label-regex '^runtime/')
  fi
  install_for_tests
  build=$root/build-${kind//,/-}
  configure LUAD_TESTS=ON "LUAD_SANITIZE=$kind" CMAKE_BUILD_TYPE=Sanitize
  compile "$target"

  # Every process reports to a file, so a fault in a daemon or a luactl fails the run even if its
  # test never looks at it. So does a failed assertion: handle_abort=2 keeps the daemon from
  # taking SIGABRT for itself.
  local reports=$build/reports status=0
  local options="log_path='$reports/report':log_exe_name=1"
  rm -rf "$reports"
  mkdir "$reports"
  # GCC 12's sanitizers cannot cope with the wide address randomisation of newer kernels.
  ASAN_OPTIONS=$options:detect_leaks=1:handle_abort=2 UBSAN_OPTIONS=$options:print_stacktrace=1 \
    TSAN_OPTIONS=$options setarch --addr-no-randomize \
    ctest --test-dir "$build" "${ctest_flags[@]}" "${chosen[@]}" "$@" || status=$?

  if [[ -n $(ls "$reports") ]]; then
    head --verbose --lines=100 "$reports"/* >&2
    say "a sanitizer found a fault; the whole reports are in $reports"
    exit 1
  fi
  exit "$status"
}

dev_fuzz() {
  local seconds=${1:-60}
  # To libFuzzer, 0 means for ever.
  [[ $# -le 1 && $seconds =~ ^[1-9][0-9]{0,7}$ ]] || usage_error "fuzz takes a number of seconds"
  install_packages "${build_packages[@]}" "${test_packages[@]}" "${fuzz_packages[@]}"
  build=$root/build-fuzz
  CC=clang-19 CXX=clang++-19 configure LUAD_TESTS=ON CMAKE_BUILD_TYPE=Sanitize \
    LUAD_SANITIZE=address,undefined,fuzzer-no-link
  compile decoder_fuzzer write_seeds

  # The corpus stays, so each run goes on from the last.
  mkdir -p "$build/corpus" "$build/findings"
  "$build/tests/bin/write_seeds" "$build/corpus"
  # Protobuf logs each string that is not UTF-8. Closing standard error silences only that.
  UBSAN_OPTIONS=print_stacktrace=1 exec "$build/tests/bin/decoder_fuzzer" "$build/corpus" \
    -max_total_time="$seconds" -max_len=8192 -timeout=10 -rss_limit_mb=2048 \
    -artifact_prefix="$build/findings/" -close_fd_mask=2 -print_final_stats=1
}
