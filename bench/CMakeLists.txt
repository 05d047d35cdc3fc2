# The programs that run.py times.
add_executable(pointer-heap EXCLUDE_FROM_ALL pointer_heap.c)
add_dependencies(bench_programs pointer-heap)
find_package(OpenCL QUIET)
if(OpenCL_FOUND)
  add_executable(opencl EXCLUDE_FROM_ALL opencl.c)
  target_link_libraries(opencl PRIVATE OpenCL::OpenCL)
  embed_as_bytes(opencl_kernels.inc opencl_kernels.cl)
  add_executable(opencl-kernels EXCLUDE_FROM_ALL opencl_kernels.c)
  target_include_directories(opencl-kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(opencl-kernels PRIVATE OpenCL::OpenCL)
  add_dependencies(bench_programs opencl opencl-kernels)
endif()
if(NOT NVCC)
  return()
endif()
include(${PROJECT_SOURCE_DIR}/examples/cuda_flags.cmake)

foreach(name IN ITEMS algorithms damage digest heap kernels launches primitives sparse warps)
  gpuvet_cuda_program(bench-${name} OUTPUT ${name} SOURCES ${name}.cu
    FLAGS ${CUDA_PORTABLE_FLAGS} -O2)
  add_dependencies(bench_programs bench-${name})
endforeach()
foreach(name IN ITEMS algorithms kernels primitives)
  gpuvet_cuda_program(bench-${name}-without-ptx OUTPUT ${name}-without-ptx SOURCES ${name}.cu
    FLAGS ${CUDA_COMMON_FLAGS} -O2
      -gencode=arch=compute_${GPUVET_CUDA_ARCH},code=sm_${GPUVET_CUDA_ARCH})
  add_dependencies(bench_programs bench-${name}-without-ptx)
endforeach()
foreach(count IN ITEMS 4 1000)
  gpuvet_cuda_program(bench-startup-${count} OUTPUT startup-${count} SOURCES startup.cu
    FLAGS ${CUDA_FLAGS} -O2 -DKERNELS=${count})
  add_dependencies(bench_programs bench-startup-${count})
endforeach()

set(evm ${PROJECT_SOURCE_DIR}/examples/evm)
gpuvet_cuda_program(bench-full-copy OUTPUT evm-full-copy
  SOURCES full_copy.cu ${evm}/main.c ${evm}/input.c ${evm}/backend_cpu.c
  FLAGS ${CUDA_FLAGS} -O2 -DEVM_WITH_CUDA -I${evm} -I${PROJECT_SOURCE_DIR}/include)
add_dependencies(bench_programs bench-full-copy)
