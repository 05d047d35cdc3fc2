# The sanitized build. With clang it also has libFuzzer's counters, so that one build serves the
# unit tests and the fuzzers.
add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)
# Compiles in half the time of -O2.
add_compile_options(-O1 -g1 -fno-omit-frame-pointer)
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  set(GPUVET_FUZZ ON)
  # A seeded run of a fuzzer repeats only if the addresses of code and stack play no part.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
endif()
