# Small faulty programs for `make demo`, and a virtual machine that records its steps.
if(NVCC)
  include(cuda_flags.cmake)
  gpuvet_cuda_program(overrun-cuda SOURCES overrun_cuda.cu FLAGS ${CUDA_PORTABLE_FLAGS})
  add_dependencies(test_programs overrun-cuda)
endif()
include(${CMAKE_CURRENT_SOURCE_DIR}/opencl.cmake OPTIONAL)
add_subdirectory(evm)
