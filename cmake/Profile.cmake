# Profile-guided optimisation of Lua and the runtime, for GCC. `./dev release` does both passes.

set(LUAD_PROFILE "" CACHE STRING "Either `generate` a profile, or `use` the one from that build")

if(LUAD_PROFILE STREQUAL generate)
  set(profile_options -fprofile-generate -fprofile-update=atomic)
elseif(LUAD_PROFILE STREQUAL use)
  # Errors and switches of stack skew some counts. Code that training has not run must be fast too.
  set(profile_options -fprofile-use -fprofile-correction -fprofile-partial-training
    --param=hot-bb-count-ws-permille=1000 -Wno-missing-profile)
elseif(LUAD_PROFILE)
  message(FATAL_ERROR "LUAD_PROFILE must be `generate` or `use`")
endif()

if(LUAD_PROFILE)
  # Half of the gain comes from inlining Lua's API into the runtime.
  foreach(target luad_lua luad_core luad_codec luad_runtime)
    target_compile_options(${target} PRIVATE -flto=auto ${profile_options})
    target_link_options(${target} INTERFACE -flto=auto ${profile_options})
    # ccache would spell the paths differently in the two passes, and the profile would not fit.
    set_target_properties(${target} PROPERTIES C_COMPILER_LAUNCHER "" CXX_COMPILER_LAUNCHER "")
  endforeach()
endif()
