# gpuvet-spir. The pass relies on typed pointers, and drivers read bitcode of this age.
# What is not found is looked for again by the next run of CMake.
find_program(SPIR_CLANG clang-15)
find_program(SPIR_LLVM_CONFIG llvm-config-15)
if(SPIR_LLVM_CONFIG)
  execute_process(COMMAND ${SPIR_LLVM_CONFIG} --includedir --libdir OUTPUT_VARIABLE folders)
  string(REPLACE "\n" ";" folders "${folders}")
  find_path(SPIR_LLVM_INCLUDE llvm-c/Core.h PATHS ${folders} NO_DEFAULT_PATH)
  find_library(SPIR_LLVM_LIBRARY LLVM-15 HINTS ${folders})
endif()
if(NOT SPIR_CLANG OR NOT SPIR_LLVM_INCLUDE OR NOT SPIR_LLVM_LIBRARY)
  message(STATUS "No clang-15 and llvm-15-dev: only NVIDIA's OpenCL will be checked inline")
  return()
endif()

# A runtime names no version of OpenCL, since SPIR-V allows a module only one.
set(to_spir -target spir64-unknown-unknown -emit-llvm -Xclang -disable-llvm-passes
            -Xclang -no-opaque-pointers)
foreach(name IN ITEMS runtime probe_runtime)
  add_custom_command(OUTPUT ${name}.inc
    COMMAND ${SPIR_CLANG} ${to_spir} -S -cl-std=CL1.2 -Wall -Wno-parentheses -O2
            -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cl -o ${name}.ll
    COMMAND sed -i "/^!opencl.*version =/d" ${name}.ll
    COMMAND ${SPIR_CLANG} ${to_spir} -c ${name}.ll -o ${name}.bc
    COMMAND ${CMAKE_COMMAND} -DINPUT=${name}.bc -DOUTPUT=${name}.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/bytes.cmake
    DEPENDS ${name}.cl bytes.cmake ${PROJECT_SOURCE_DIR}/src/device/listed.h
            ${PROJECT_SOURCE_DIR}/src/device/probe.h
            ${PROJECT_SOURCE_DIR}/include/gpuvet/abi.h
    VERBATIM)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(gpuvet-spir ${sources} ${CMAKE_CURRENT_BINARY_DIR}/runtime.inc
  ${CMAKE_CURRENT_BINARY_DIR}/probe_runtime.inc)
target_include_directories(gpuvet-spir SYSTEM PRIVATE ${SPIR_LLVM_INCLUDE})
target_include_directories(gpuvet-spir PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpuvet-spir PRIVATE manifest ${SPIR_LLVM_LIBRARY} pthread)
# The agent looks for it beside itself.
set_target_properties(gpuvet-spir PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuvet)
install(TARGETS gpuvet-spir RUNTIME DESTINATION lib/gpuvet)
