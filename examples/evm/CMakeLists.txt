# evm-example, with each back end that this machine can build.
add_executable(evm-example main.c input.c backend_cpu.c)
target_link_libraries(evm-example PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(evm-example PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(OpenCL QUIET)
if(OpenCL_FOUND AND COMMAND embed_as_bytes)
  embed_as_bytes(evm_source.inc ${PROJECT_SOURCE_DIR}/include/gpuvet/steps.h
    word.h keccak.h job.h machine.h run.h)
  target_sources(evm-example PRIVATE backend_opencl.c)
  target_include_directories(evm-example PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_compile_definitions(evm-example PRIVATE EVM_WITH_OPENCL)
  target_link_libraries(evm-example PRIVATE OpenCL::OpenCL)
endif()

if(NVCC)
  include(../cuda_flags.cmake)
  find_library(CUDART_LIBRARY libcudart_static.a HINTS ${CUDA_BIN}/.. PATH_SUFFIXES lib64 lib)
endif()
if(NVCC AND CUDART_LIBRARY)
  gpuvet_cuda_program(evm-cuda SOURCES backend_cuda.cu OUTPUT backend_cuda.o
    FLAGS ${CUDA_PORTABLE_FLAGS} -c -O2 -Xcompiler=-fPIC,-fno-exceptions,-fno-threadsafe-statics
      -I${PROJECT_SOURCE_DIR}/include)
  add_dependencies(evm-example evm-cuda)
  target_sources(evm-example PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/backend_cuda.o)
  target_compile_definitions(evm-example PRIVATE EVM_WITH_CUDA)
  target_link_libraries(evm-example PRIVATE ${CUDART_LIBRARY} stdc++ pthread rt)
endif()
