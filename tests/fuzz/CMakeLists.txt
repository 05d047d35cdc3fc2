# The fuzzers, which need the sanitized build with clang, and the tests of cut and outsized input.
set(stored ${CMAKE_CURRENT_BINARY_DIR}/stored)
foreach(area IN ITEMS cli memtrace scan steps trace)
  file(ARCHIVE_EXTRACT INPUT ${PROJECT_SOURCE_DIR}/tests/${area}/format-1.tar.gz
    DESTINATION ${stored}/${area})
endforeach()

add_library(fuzz_support STATIC EXCLUDE_FROM_ALL fuzz.c reports.c)
target_link_libraries(fuzz_support PUBLIC report)
target_link_options(fuzz_support INTERFACE
  LINKER:--wrap=source_open_regular,--undefined=__wrap_source_open_regular)
target_compile_definitions(fuzz_support PUBLIC STORED="${stored}")

gpuvet_unit_test(cuts fuzz_support)
add_test(NAME unit.cuts_of_others COMMAND test_cuts others)
set_tests_properties(unit.cuts_of_others PROPERTIES LABELS unit)
target_compile_definitions(test_cuts PRIVATE PASSED_OVER=$<IF:$<BOOL:${GPUVET_SANITIZE}>,36,0>)

if(NOT GPUVET_FUZZ)
  # This gives clang-tidy their compile commands.
  file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
  add_library(fuzzers_to_lint OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzzers_to_lint PRIVATE fuzz_support)
  return()
endif()

add_custom_target(fuzzers)
function(fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

foreach(name IN ITEMS capture eip3155 recording snapshot suppressions)
  fuzzer(${name})
endforeach()
fuzzer(image image)
if(NVCC)
  fuzzer(ptx ptx)
endif()

# It brings a back end of its own.
foreach(name IN ITEMS compare pointers session)
  target_sources(fuzz_capture PRIVATE ${PROJECT_SOURCE_DIR}/src/replay/${name}.c)
endforeach()

# That test's samples are seeds too.
add_dependencies(fuzzers test_image_nvcc)
