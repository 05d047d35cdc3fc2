# One program for PoCL and one for the fake CUDA driver, and both again with an agent of their own
# under ThreadSanitizer.
add_custom_target(stress_programs)
add_dependencies(test_programs stress_programs)
add_compile_options(-O0)

function(stress_programs suffix)
  set(sources programs/stress.c ${ARGN})
  if(OpenCL_FOUND AND TARGET opencl_front)
    add_executable(stress-opencl${suffix} EXCLUDE_FROM_ALL ${sources} programs/opencl.c)
    target_link_libraries(stress-opencl${suffix} PRIVATE OpenCL::OpenCL pthread ${CMAKE_DL_LIBS})
    set_target_properties(stress-opencl${suffix} PROPERTIES ENABLE_EXPORTS ON)
    add_dependencies(stress_programs stress-opencl${suffix})
  endif()
  if(TARGET cuda_front)
    add_executable(stress-cuda${suffix} EXCLUDE_FROM_ALL programs/stress.c programs/cuda.c)
    target_include_directories(stress-cuda${suffix} SYSTEM PRIVATE ${CUDA_INCLUDE})
    target_link_libraries(stress-cuda${suffix} PRIVATE fake-driver pthread ${CMAKE_DL_LIBS})
    add_dependencies(stress_programs stress-cuda${suffix} front-cubin front-ptx)
  endif()
endfunction()
find_package(OpenCL QUIET)
stress_programs("" programs/ambushes.c)

include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
set(CMAKE_REQUIRED_QUIET ON)
check_c_source_compiles("int main(void) { return 0; }" HAVE_THREAD_SANITIZER)
# Clang links its runtime into programs alone, and no build can have two sanitizers of this kind.
get_directory_property(options COMPILE_OPTIONS)
if(NOT HAVE_THREAD_SANITIZER OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU OR options MATCHES sanitize)
  return()
endif()

add_library(jitter OBJECT EXCLUDE_FROM_ALL programs/jitter.c)

# The linters need each file's command only once.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
add_compile_options(-fsanitize=thread -Wno-tsan -g1)
add_link_options(-fsanitize=thread)
stress_programs(-tsan)

# Only the code that threads share is compiled again; the libraries give the rest. dlsym.c is left
# out, since the sanitizer calls dlsym before it can run instrumented code.
set(src ${PROJECT_SOURCE_DIR}/src)
add_library(tsan-agent MODULE EXCLUDE_FROM_ALL ${src}/agent/agent.c ${src}/base/latch.c
  ${src}/base/map.c ${src}/base/slab.c ${src}/base/tree.c ${src}/base/vec.c
  ${src}/record/pager.c ${src}/record/writer.c)
foreach(part IN ITEMS model tools cuda_front opencl_front)
  if(NOT TARGET ${part})
    continue()
  endif()
  get_target_property(sources ${part} SOURCES)
  target_sources(tsan-agent PRIVATE ${sources})
  target_compile_definitions(tsan-agent PRIVATE $<TARGET_PROPERTY:${part},COMPILE_DEFINITIONS>)
  target_include_directories(tsan-agent PRIVATE $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
  target_link_libraries(tsan-agent PRIVATE ${part})
endforeach()
target_compile_definitions(tsan-agent PRIVATE $<TARGET_PROPERTY:agent,COMPILE_DEFINITIONS>)
target_link_options(tsan-agent PRIVATE "LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_self"
  "LINKER:--version-script=${src}/agent/exports.map,-Bsymbolic-functions,--no-undefined")
target_link_libraries(tsan-agent PRIVATE jitter)
add_dependencies(stress_programs tsan-agent)
