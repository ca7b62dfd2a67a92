# `./dev release`: the fastest build. It is compiled twice, with a training run between.
# shellcheck shell=bash disable=SC2154 # Variables are shared with ./dev.

# Has the daemon do a little of everything. It writes its counts beside the objects when it stops.
train() (
  local training=$root/scripts/training
  find "$build" -name '*.gcda' -delete
  start_private_daemon
  luactl() { "$build/bin/luactl" "$@" >/dev/null; }
  luactl run --cpu 10m "$training/language.lua"
  luactl deploy --cpu 10m training "$training/service.lua"
  luactl run --cpu 10m "$training/library.lua"
  luactl bench --count 300000 training scale 7 1.5
  luactl bench --count 100000 training describe '{"user": "ada", "roles": ["dev"], "age": 36}'
  luactl bench --count 50000 training count page
)

# Makes $build the release's folder, with a profile of the present sources.
configure_release() {
  install_packages "${build_packages[@]}"
  build=$root/build-release
  local trained=$build/trained
  local sources=("$root"/{CMakeLists.txt,cmake,common,lua,runtime,scripts/training})
  if [[ ! -e $trained || -n $(find "${sources[@]}" -newer "$trained" -print -quit) ]]; then
    rm -f "$trained"
    mkdir -p "$build"
    touch "$trained.new" # Dated now, so that what is edited meanwhile counts as newer.
    configure LUAD_PROFILE=generate
    compile luad luactl
    say "training"
    train
    if [[ -z $(find "$build" -name lvm.c.gcda -size +0) ]]; then
      say "the daemon left no profile"
      exit 1
    fi
    mv "$trained.new" "$trained"
  fi
  configure LUAD_PROFILE=use
}
